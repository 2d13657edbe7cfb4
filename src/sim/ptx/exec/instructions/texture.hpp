// What the instructions of textures and of surfaces share.
#pragma once

#include <vector>

#include "sim/ptx/decode/decoder.hpp"
#include "sim/ptx/exec/access.hpp"
#include "sim/ptx/texture.hpp"

namespace warpsmith::sim::ptx {

struct Geometry {
  u8 dimensions : 2;  // Of the coordinates.
  u8 is_layered : 1;
  u8 is_cubemap : 1;
};
Geometry take_geometry(Decoder& decoder);

// Emits an instruction on the object that operand `place` names, with its coordinates. Its op[0] is
// room for addresses, op[1] the object, op[2] the layer, and op[3] to op[5] the coordinates.
Instruction& emit_on_object(Decoder& decoder, Handler run, int place, Geometry geometry,
                            Type coordinate_type, std::vector<Operand> list);

// The object that the first of `lanes` names, or null after a report. `same` becomes the lanes that
// name it too, which leave `lanes`.
const Texture* next_object(Warp& warp, const Instruction& instruction, bool is_surface, u32& lanes,
                           u32& same);

// Checks the lanes' addresses, which are in op[0], and tells the observer.
inline Located locate_texels(Warp& warp, const Instruction& instruction, u32 lanes, u32 bytes,
                             AccessKind kind, const std::byte* data = nullptr) {
  Located located;
  locate(warp, instruction, {Space::kGlobal, instruction.op[0], 0, bytes, kind, lanes, 0, data},
         located);
  return located;
}

}  // namespace warpsmith::sim::ptx
