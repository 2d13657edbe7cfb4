// Tensor maps that a kernel makes or changes.
#include "sim/ptx/tensor_map.hpp"

#include <cstring>

#include "core/error.hpp"
#include "sim/ptx/exec/access.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"

namespace warpsmith::sim::ptx {
namespace {

enum Field : u8 {
  kAddress,
  kStride,
  kRank,
  kBox,
  kExtent,
  kStep,
  kElement,
  kSwizzle,
  kInterleave,
  kFill
};

std::byte* locate_map(Warp& warp, const Instruction& in, int lane, int place, Space space,
                      AccessKind kind) {
  const u64 address = is_shared(space) ? warp.values<u32>(in.op[place])[lane]
                                       : warp.values<u64>(in.op[place])[lane];
  const Range range =
      require_range(warp, in, lane, space, address, sizeof(TensorMap), alignof(TensorMap), kind);
  if (warp.observer != nullptr) {
    u64 host[kLanes] = {};
    host[lane] = reinterpret_cast<u64>(range.host);
    warp.observer->on_access({{warp, in, 1U << lane}, kind, range.target, host, sizeof(TensorMap)});
  }
  return range.host;
}

// PTX has fp32 with flushing at 8, where the driver has it after bf16.
std::optional<Type> element_of(u64 number) {
  constexpr int kDriverNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 10, 8, 9, 11};
  return number < std::size(kDriverNumbers) ? tensor_map_element(kDriverNumbers[number])
                                            : std::nullopt;
}

// The mode is the field, and the offset its dimension. op[0] is the map, and op[1] the value.
void replace(Warp& warp, const Instruction& in) {
  for (const int lane : each_lane(warp.active)) {
    std::byte* map = locate_map(warp, in, lane, 0, in.space, AccessKind::kWrite);
    TensorMapFields fields;
    std::memcpy(&fields, map, sizeof(fields));
    const u64 value =
        in.mode <= kStride ? warp.values<u64>(in.op[1])[lane] : warp.values<u32>(in.op[1])[lane];
    switch (in.mode) {
      case kAddress: fields.base = value; break;
      case kStride: fields.strides[in.offset + 1] = value; break;
      case kRank: fields.rank = value + 1; break;
      case kBox: fields.box[in.offset] = value; break;
      case kExtent: fields.last[in.offset] = value - 1; break;
      case kStep: fields.steps[in.offset] = value; break;
      case kElement: fields.element = element_of(value).value_or(Type::kU8); break;
      case kSwizzle: fields.swizzle_bytes = value == 0 ? 0 : 16 << value; break;
      default: break;
    }
    store_tensor_map(fields, map);
  }
}

void copy_to_global(Warp& warp, const Instruction& in) {
  const int lane = first_lane(warp.active);
  const std::byte* from = locate_map(warp, in, lane, 1, Space::kShared, AccessKind::kRead);
  std::memcpy(locate_map(warp, in, lane, 0, Space::kGlobal, AccessKind::kWrite), from,
              sizeof(TensorMap));
}

void decode_replace(Decoder& d) {
  d.take("tile");
  d.take("b1024");
  const int field = d.take_one_of({"global_address", "global_stride", "rank", "box_dim",
                                   "global_dim", "element_stride", "elemtype", "swizzle_mode",
                                   "interleave_layout", "fill_mode"});
  if (field < 0) d.refuse("its field is not supported");
  const Space space = d.take_space();
  d.take_type_of({field <= kStride ? Type::kB64 : Type::kB32});
  const bool has_dimension = field == kStride || (field >= kBox && field <= kStep);
  const s64 dimension = has_dimension ? d.immediate(1) : 0;
  if (dimension < 0 || dimension > (field == kStride ? 3 : 4)) {
    d.refuse("its dimension is out of range");
  }
  if (field >= kElement) {
    const u64 value = d.immediate(1);
    const bool is_known = field == kElement   ? element_of(value).has_value()
                          : field == kSwizzle ? value <= 3
                                              : value == 0;
    if (!is_known) d.refuse("its value is not supported");
  }
  Instruction& in = d.emit(
      replace, {d.address_value(0, space),
                d.source(has_dimension ? 2 : 1, field <= kStride ? Type::kB64 : Type::kB32)});
  in.mode = field;
  in.offset = dimension;
  in.space = space;
}

void decode_tensormap(Decoder& d) {
  if (d.take("replace")) return decode_replace(d);
  if (!d.take("cp_fenceproxy")) d.refuse("it names no operation");
  while (!d.take_starting("").empty()) {
  }
  d.emit(copy_to_global, {d.address_value(0, Space::kGlobal), d.address_value(1, Space::kShared)},
         Flow::kAligned);
}

}  // namespace

Opcodes tensor_map_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"tensormap", decode_tensormap}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
