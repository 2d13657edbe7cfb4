#include "matmul/prologue.hpp"

#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "kernel/activation.hpp"
#include "kernel/defines.hpp"
#include "tune/cost.hpp"

namespace warpsmith::mm {

Prologue checked(Prologue prologue, const View& input) {
  using enum ActivationFunction;
  const ActivationFunction function = checked(Activation{prologue.activation}).function;
  if (function != kIdentity && function != kRelu && function != kRelu6 && function != kLeakyRelu) {
    throw bad_input(
        "the prologue's activation is {}; it must be identity, relu, relu6 or leaky_relu",
        name_of(function));
  }
  prologue.slope = function == kLeakyRelu ? prologue.slope + 0.0F : Prologue{}.slope;
  if (!std::isfinite(prologue.slope)) {
    throw bad_input("the prologue's slope is {}; it must be finite", prologue.slope);
  }
  if (prologue.scales_addend && !prologue.addend) {
    throw bad_input("the prologue has a fourth coefficient; that needs the addend that it scales");
  }
  const TensorDesc desc = input.desc();
  const bool is_dense =
      (input.shape[1] == 1 || input.strides.channel == 1) &&
      (input.shape[0] * input.pixels() == 1 || input.row_stride() == input.shape[1]);
  if (!is_dense || element_count(desc) == 0) {
    throw bad_input(
        "the input has sizes {} and strides {}; a prologue needs it dense, channels-last and not "
        "empty",
        join(desc.shape, "x"), join(desc.strides, "x"));
  }
  return prologue;
}

std::vector<Operand> prologue_operands(const Prologue& prologue, const View& input) {
  const TensorDesc desc = input.desc();
  const std::int64_t channels = input.shape[1];
  return {
      {"prologue_input", desc},
      {"prologue_addend", desc, prologue.addend ? Access::kRead : Access::kUnused},
      {"prologue_coefficients",
       {DataType::kFp32, {prologue.scales_addend ? 4 : 3, 1, channels}, {channels, channels, 1}}},
      {"prologue_mask",
       {DataType::kUint8, {ceil_div(element_count(desc), 8)}, {1}},
       prologue.mask ? Access::kWrite : Access::kUnused}};
}

void add_prologue(Launch& launch, const Prologue& prologue, const View& input) {
  launch.kernel.defines.insert(launch.kernel.defines.end(),
                               {{"PROLOGUE_ADDEND", prologue.addend + prologue.scales_addend},
                                {"PROLOGUE_ACTIVATION", static_cast<int>(prologue.activation)},
                                {"PROLOGUE_MASK", prologue.mask}});
  launch.arguments.insert(launch.arguments.end(),
                          {{"made", input.buffer},
                           {"prologue_mask", BufferRef{kPrologueMask}},
                           {"channels", Value(static_cast<u32>(input.shape[1]))},
                           {"slope", Value(prologue.slope)}});
}

void add_maker(Launch& launch, const Prologue& prologue, const View& input) {
  const bool in_vectors = input.shape[1] % 8 == 0 && input.alignment == kFullAlignment;
  launch.kernel.defines.emplace_back("MADE_VECTOR", in_vectors ? 8 : 1);
  launch.arguments.insert(launch.arguments.end(),
                          {{"input", BufferRef{kPrologueInput}},
                           {"addend", BufferRef{kPrologueAddend}},
                           {"coefficients", BufferRef{kPrologueCoefficients}},
                           {"count", Value(element_count(input.desc()))}});
  add_prologue(launch, prologue, input);
}

void make_operand(Recipe& recipe, Launch& launch, const Prologue& prologue, const View& input,
                  int side) {
  if (!prologue.writes) recipe.reserve_workspace(input.bytes());
  std::vector<Argument> own = std::exchange(launch.arguments, {});
  launch.kernel.defines.emplace_back("MADE_SIDE", side);
  launch.kernel.defines.emplace_back("PROLOGUE_WRITES", prologue.writes);
  add_maker(launch, prologue, input);
  for (Argument& argument : own) {
    auto* buffer = std::get_if<BufferRef>(&argument.content);
    if (buffer != nullptr && buffer->operand == input.buffer.operand) *buffer = {kPrologueInput};
    launch.arguments.push_back(std::move(argument));
  }
}

double made_writing_us(const DeviceInfo& device, const Prologue& prologue, double bytes,
                       std::int64_t threads) {
  if (!prologue.writes && !prologue.mask) return 0;
  // A thread has 16 bytes in flight.
  constexpr double kTurnUs = 0.7;
  const double in_flight = 16.0 * std::min<std::int64_t>(threads, 512 * device.sm_count);
  return std::max(cost::memory_us(device, bytes * (1 + tensors_read(prologue))),
                  kTurnUs * std::ceil(bytes / in_flight));
}

Launch prologue_pass(const Prologue& prologue, const View& input) {
  constexpr u32 kThreads = 256;
  const std::int64_t blocks =
      std::min<std::int64_t>(ceil_div(element_count(input.desc()), 8 * kThreads), 1 << 30);
  Launch launch{{"matmul/prologue_pass.cu",
                 "prologue_pass",
                 {element_define(input.dtype), {"THREADS", kThreads}}},
                {.grid = {static_cast<u32>(blocks)}, .block = {kThreads}, .starts_early = true}};
  add_maker(launch, prologue, input);
  return launch;
}

}  // namespace warpsmith::mm
