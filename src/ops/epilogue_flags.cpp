#include "ops/epilogue_flags.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "kernel/activation.hpp"

namespace warpsmith {

std::span<const Flag> epilogue_flags() {
#define WS_FLAG(option, flag, help) {'\0', flag, "0", help},
  static constexpr Flag kFlags[] = {
      {'\0', "activation", "none",
       "none, relu, relu6, leaky_relu, silu, gelu, gelu_tanh, hard_swish, hard_sigmoid or sigmoid"},
      {'\0', "slope", "0.01", "of leaky_relu, below 0"},
      {'\0', "epsilon", "1e-05", "added to the norm's variance"},
      WS_EPILOGUE_OPTIONS(WS_FLAG)};
#undef WS_FLAG
  return kFlags;
}

mm::Epilogue read_epilogue(const FlagValues& flags, float alpha, float beta) {
  const std::string activation = to_lower(flags.value("activation"));
#define WS_READ(option, flag, help) .option = flags.is_on(flag),
  return {.alpha = alpha,
          .beta = beta,
          WS_EPILOGUE_OPTIONS(WS_READ).activation =
              activation_named(activation == "none" ? "identity" : activation),
          .slope = flags.real("slope"),
          .epsilon = flags.real("epsilon")};
#undef WS_READ
}

std::string epilogue_text(const mm::Epilogue& epilogue) {
  const mm::Epilogue defaults;
  std::string text;
#define WS_WRITE(option, flag, help) text += epilogue.option ? " --" flag " 1" : "";
  WS_EPILOGUE_OPTIONS(WS_WRITE)
#undef WS_WRITE
  if (epilogue.activation != defaults.activation) {
    text += fmt::format(" --activation {}", name_of(epilogue.activation));
  }
  if (epilogue.slope != defaults.slope) text += fmt::format(" --slope {}", epilogue.slope);
  if (epilogue.epsilon != defaults.epsilon) text += fmt::format(" --epsilon {}", epilogue.epsilon);
  return text;
}

}  // namespace warpsmith
