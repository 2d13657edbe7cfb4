#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>
#include <vector>

#include "sim/core/integers.hpp"

namespace warpsmith::sim {

// The last accesses to some bytes, as numbers that mean what their check wants; 0 is none.
struct Cell {
  u32 write : 31 = 0;
  u32 was_read : 1 = 0;         // By a plain load, before that write.
  std::array<u32, 2> others{};  // The latest first.
};

// A Cell for every byte of memory. Each page keeps them only as fine as its accesses have been.
class Shadow {
 public:
  // Calls visit(cell, address) for each cell of the range.
  template <class Visit>
  void for_each_cell(u64 address, u64 bytes, const Visit& visit) {
    while (bytes != 0) {
      const u64 offset = address % kPageBytes;
      const u64 length = std::min(bytes, kPageBytes - offset);
      Page& page = page_at(address / kPageBytes);
      if (((offset | length) & ((1U << page.shift) - 1)) != 0)
        refine(page, std::countr_zero(offset | length));
      Cell* cell = &page.cells[offset >> page.shift];
      const u64 step = u64{1} << page.shift;
      for (const u64 end = address + length; address != end; address += step)
        visit(*cell++, address);
      bytes -= length;
    }
  }

  // For a warp's access: the cell of `bytes`. Null unless they are exactly one of the page's cells.
  Cell* single_cell(u64 address, u32 bytes) {
    if (address / kPageBytes != last_number_ || last_ == nullptr) {
      last_number_ = address / kPageBytes;
      last_ = &page_at(last_number_);
    }
    return 1U << last_->shift == bytes && (address & (bytes - 1)) == 0
               ? &last_->cells[address % kPageBytes >> last_->shift]
               : nullptr;
  }

  void clear() {
    last_ = nullptr;
    pages_.clear();
    recent_ = {};
  }

 private:
  static constexpr int kPageShift = 10;
  static constexpr u64 kPageBytes = 1 << kPageShift;

  struct Page {
    int shift = kPageShift;
    std::vector<Cell> cells = std::vector<Cell>(1);
  };

  [[gnu::noinline]] Page& page_at(u64 number) {
    auto& [known, page] = recent_[number % recent_.size()];
    if (page == nullptr || known != number) {
      known = number;
      page = &pages_[number];
    }
    return *page;
  }

  [[gnu::noinline]] static void refine(Page& page, int shift) {
    std::vector<Cell> finer(kPageBytes >> shift);
    for (std::size_t i = 0; i < finer.size(); ++i) finer[i] = page.cells[i >> (page.shift - shift)];
    page = {shift, std::move(finer)};
  }

  std::unordered_map<u64, Page> pages_;
  Page* last_ = nullptr;
  u64 last_number_ = 0;
  std::array<std::pair<u64, Page*>, 1021> recent_{};
};

}  // namespace warpsmith::sim
