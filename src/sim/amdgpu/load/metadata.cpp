// The note that describes a code object's kernels, in MessagePack.
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "sim/amdgpu/load/code_object.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

using Json = nlohmann::json;

constexpr u32 kMaxArgumentBytes = 1 << 16;

// The parser recurses, so a note that nests without end must be stopped.
class ShallowParser : public nlohmann::detail::json_sax_dom_parser<Json> {
 public:
  using json_sax_dom_parser::json_sax_dom_parser;

  bool start_object(std::size_t count) {
    return enter() && json_sax_dom_parser::start_object(count);
  }
  bool start_array(std::size_t count) { return enter() && json_sax_dom_parser::start_array(count); }
  bool end_object() { return --depth_, json_sax_dom_parser::end_object(); }
  bool end_array() { return --depth_, json_sax_dom_parser::end_array(); }

 private:
  bool enter() { return ++depth_ <= 16; }
  int depth_ = 0;
};

KernelMetadata read_kernel(const Json& kernel) {
  KernelMetadata read{.descriptor = kernel.at(".symbol"),
                      .argument_bytes = kernel.value(".kernarg_segment_size", 0U),
                      .max_threads = kernel.value(".max_flat_workgroup_size", 0U),
                      .vector_registers = kernel.value(".vgpr_count", 0U),
                      .spilled_registers = kernel.value(".vgpr_spill_count", 0U) +
                                           kernel.value(".sgpr_spill_count", 0U),
                      .has_dynamic_stack = kernel.value(".uses_dynamic_stack", false)};
  if (const auto block = kernel.find(".reqd_workgroup_size"); block != kernel.end()) {
    read.required_block = Dim3{block->at(0), block->at(1), block->at(2)};
  }
  u64 end = read.argument_bytes;
  for (const Json& argument : kernel.value(".args", Json::array())) {
    const Argument& added = read.arguments.emplace_back(
        Argument{argument.at(".value_kind"), argument.at(".offset"), argument.at(".size")});
    end = std::max(end, u64{added.offset} + added.bytes);
  }
  if (end > kMaxArgumentBytes)
    throw bad_input("{} has {} bytes of arguments; at most {} are allowed", read.descriptor, end,
                    kMaxArgumentBytes);
  read.argument_bytes = end;
  return read;
}

}  // namespace

void CodeObject::read_metadata(std::string_view packed) {
  try {
    Json note;
    ShallowParser parser(note);
    if (!Json::sax_parse(packed, &parser, Json::input_format_t::msgpack, false))
      throw bad_input("its metadata nests too deeply");
    for (const Json& kernel : note.at("amdhsa.kernels"))
      kernels[kernel.at(".name")] = read_kernel(kernel);
    has_buffered_printf |= note.contains("amdhsa.printf");
  } catch (const Json::exception& error) {
    throw bad_input("its metadata is damaged: {}", error.what());
  }
}

}  // namespace warpsmith::sim::amdgpu
