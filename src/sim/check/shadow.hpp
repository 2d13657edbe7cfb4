#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <memory_resource>
#include <optional>
#include <unordered_map>

#include "sim/core/integers.hpp"

namespace warpsmith::sim {

// The last accesses to some bytes, as numbers that mean what their check wants; 0 is none.
struct Cell {
  static constexpr u32 kWasRead = 1U << 31;

  u32 write = 0;
  bool was_read = false;        // By a plain load, before that write.
  std::array<u32, 2> others{};  // The latest first.
};

// A Cell for every byte of memory. Each page keeps them only as fine as its accesses have been.
//
// Where only whole runs of lanes have come, one cell stands for a run. Its numbers are the first
// lane's, and grow by one with each step of a lane's bytes.
class Shadow {
 public:
  static constexpr int kPageShift = 10;
  static constexpr u64 kPageBytes = 1 << kPageShift;
  // Vector code may read this many cells from any one on, and write them back.
  static constexpr int kStride = 32;

  // Each part of the cells is an array of its own, made when it first holds something.
  enum Plane { kWrite, kLatest, kOther };  // Cell::was_read is the top bit of the first.

  struct Page {
    bool has(Plane plane) const { return planes[plane] != kZeros.data(); }
    bool is_blank() const { return !has(kWrite) && !has(kLatest); }
    bool has_steps() const { return step_shift != kNoSteps; }
    u32 index_of(u64 address) const { return address % kPageBytes >> shift; }
    u32 value_at(Plane plane, u64 address) const {
      const u32 first = planes[plane][index_of(address)];
      return first != 0 ? first + ((address & ((1U << shift) - 1)) >> step_shift) : 0;
    }
    Cell cell_at(u64 address) const {
      const u32 write = value_at(kWrite, address);
      return {write & ~Cell::kWasRead,
              write >= Cell::kWasRead,
              {value_at(kLatest, address), value_at(kOther, address)}};
    }

    u8 shift = kPageShift;         // Of the bytes of a cell,
    u8 step_shift = kNoSteps;      // and of a step.
    u32 misfits = kPageBytes - 1;  // Bits that the ends of a range of plain cells cannot have.
    std::array<const u32*, 3> planes{kZeros.data(), kZeros.data(), kZeros.data()};
    std::byte* stored = nullptr;  // See stored_bytes().
  };

  Shadow() { clear(); }

  Page& page_of(u64 address) {
    const u64 number = address / kBookBytes;
    Recent& recent = recent_[(number ^ number >> kRecentBits) % recent_.size()];
    if (recent.number != number) [[unlikely]]
      recent = {number, &find_book(number)};
    return (*recent.book)[address % kBookBytes / kPageBytes];
  }
  // Gives it cells without steps, which begin and end where the range does.
  Page& fit(Page& page, u64 address, u64 bytes) {
    if (((address | bytes) & page.misfits) != 0) [[unlikely]]
      refine(
          page,
          std::min<int>(std::countr_zero(address | bytes), std::min(page.shift, page.step_shift)),
          kNoSteps);
    return page;
  }
  // The same with steps. False if the page has other steps, or holds cells without.
  bool fit_steps(Page& page, u64 address, u64 bytes, int step_shift) {
    if (page.step_shift != step_shift && !page.is_blank()) return false;
    const int shift = std::min<int>(std::countr_zero(address | bytes), page.shift);
    if (shift < step_shift + 2) return false;
    if (shift != page.shift || page.step_shift != step_shift) refine(page, shift, step_shift);
    return true;
  }

  u32* writable(Page& page, Plane plane) {
    if (!page.has(plane)) [[unlikely]]
      page.planes[plane] = new_plane(page);
    return const_cast<u32*>(page.planes[plane]);
  }
  void set(Page& page, u32 index, const Cell& cell) {
    const u32 values[] = {cell.write | (cell.was_read ? Cell::kWasRead : 0), cell.others[0],
                          cell.others[1]};
    for (const Plane plane : {kWrite, kLatest, kOther}) {
      if (page.has(plane) || values[plane] != 0) writable(page, plane)[index] = values[plane];
    }
  }
  // Room for a copy of what is stored in the page.
  std::byte* stored_bytes(Page& page);

  // Calls visit(page, address, bytes) for each page's part of the range.
  template <class Visit>
  void for_each_page(u64 address, u64 bytes, const Visit& visit) {
    while (bytes != 0) {
      const u64 length = std::min(bytes, kPageBytes - address % kPageBytes);
      visit(fit(page_of(address), address, length), address, length);
      address += length;
      bytes -= length;
    }
  }

  // Calls visit(cell, address) for each cell of the range.
  template <class Visit>
  void for_each_cell(u64 address, u64 bytes, const Visit& visit) {
    for_each_page(address, bytes, [&](Page& page, u64 at, u64 length) {
      for (const u64 end = at + length; at != end; at += u64{1} << page.shift) {
        Cell cell = page.cell_at(at);
        visit(cell, at);
        set(page, page.index_of(at), cell);
      }
    });
  }

  // Calls visit(address, page) for each that is not blank, in no order.
  template <class Visit>
  void for_each_used_page(const Visit& visit) const {
    for (const auto& [number, book] : *books_) {
      for (std::size_t i = 0; i < book.size(); ++i) {
        if (!book[i].is_blank()) visit(number * kBookBytes + i * kPageBytes, book[i]);
      }
    }
  }
  // Null if it is blank.
  const Page* find(u64 address) const;

  u64 bytes_held() const { return bytes_held_; }
  void clear();

 private:
  static constexpr int kNoSteps = 31;
  static constexpr int kRecentBits = 8;
  static constexpr u64 kBookBytes = 32 * kPageBytes;
  alignas(64) static constexpr std::array<u32, kPageBytes + kStride> kZeros{};

  using Book = std::array<Page, kBookBytes / kPageBytes>;
  struct Recent {
    u64 number = ~u64{0};
    Book* book = nullptr;
  };

  Book& find_book(u64 number);
  u32* new_plane(const Page& page);
  void refine(Page& page, int shift, int step_shift);

  std::optional<std::pmr::monotonic_buffer_resource> arena_;
  std::optional<std::pmr::unordered_map<u64, Book>> books_;
  u64 bytes_held_ = 0;
  std::array<Recent, 1 << kRecentBits> recent_;
};

}  // namespace warpsmith::sim
