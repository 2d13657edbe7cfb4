#pragma once

#include <vector>

#include "sim/ptx/syntax/syntax.hpp"

namespace warpsmith::sim::ptx {

// Statements [begin, end), entered only at the first and left only at the last.
struct BasicBlock {
  u32 begin = 0;
  u32 end = 0;
  bool falls_through = false;
};

// The reachable blocks, each after all that lead to it except by a loop's back edge, and with each
// loop's blocks together. Running the lowest instruction first then reconverges lanes at the first
// place where they can meet, whatever layout the compiler chose.
std::vector<BasicBlock> order_blocks(const ast::Function& function);

}  // namespace warpsmith::sim::ptx
