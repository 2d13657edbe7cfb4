// A recipe spells the machine instructions of one statement. A small letter needs the result of the
// small letter before it; a capital does too, but is off the path to the statement's result.
//
//   f  FFMA and its kin     i  integer, logic, compare    e  either i or m, as the load suggests
//   h  HFMA2                m  IMAD                       w  IMAD.WIDE, IMAD.HI
//   d  DFMA                 u  the uniform datapath       s  MUFU
//   c  a slow conversion    r  a special register         v  a vote
//   x  a shuffle            t  mma                        b  a branch, which nothing moves across
//   n  takes only a slot    g  a fence for the device     a  the node's own action
//   p  an e that is guarded by the comparison before it, and q such an f
//   l  a slot of the memory pipeline, for an access whose data is counted with the node's
#pragma once

#include "sim/ptx/timing/compiler/graph.hpp"

namespace warpsmith::sim::ptx::timing {

constexpr bool is_off_path(char letter) { return letter >= 'A' && letter <= 'Z'; }
constexpr char kind_of(char letter) {
  return is_off_path(letter) ? static_cast<char>(letter - 'A' + 'a') : letter;
}

// Without its place in a schedule. `kind` is a small letter other than 'e', 'p' and 'q'.
Op make_op(char kind, const Node& node, const Hardware& hardware);

}  // namespace warpsmith::sim::ptx::timing
