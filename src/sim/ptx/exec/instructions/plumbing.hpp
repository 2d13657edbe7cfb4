// The instructions that the decoder itself emits, around those of a statement.
#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "sim/ptx/exec/code.hpp"

namespace warpsmith::sim::ptx {

class Decoder;

void do_nothing(Warp& warp, const Instruction& instruction);
void invert_predicate(Warp& warp, const Instruction& instruction);
Handler copy_handler(Width width);
Handler add_handler(Width width);
// Between a word and a double word.
Handler resize_handler(Width to, bool is_signed);
// From an 8- or 16-bit integer to a word.
Handler extend_handler(Type type);
// Of two words, the low one first.
Handler join_words_handler();
// The word that begins at the bit which the mode gives.
Handler word_of_pair_handler();
// From a predicate to 0 or 1.
Handler predicate_to_word_handler();

// op[0] is the address, and the data follows.
Handler load_handler(Type type, int count);
Handler store_handler(Type type, int count);

// Such as %tid.x; nothing if there is none of that name.
std::optional<std::pair<Operand, Width>> emit_special_register(Decoder& decoder,
                                                               std::string_view name);

// Precedes each ordinary use of a register that some wgmma uses.
void touch_wgmma_register(Warp& warp, const Instruction& instruction);
constexpr u32 kTouchWrites = 1;
constexpr u32 kTouchIsMove = 2;

}  // namespace warpsmith::sim::ptx
