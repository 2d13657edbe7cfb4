// An epilogue in a problem's line. Alpha and beta are left to each operation, whose flags for them
// are MIOpenDriver's.
#pragma once

#include "matmul/epilogue.hpp"
#include "ops/flags.hpp"

namespace warpsmith {

std::span<const Flag> epilogue_flags();
mm::Epilogue read_epilogue(const FlagValues& flags, float alpha, float beta);
// The flags that differ from their defaults, each after a space.
std::string epilogue_text(const mm::Epilogue& epilogue);

}  // namespace warpsmith
