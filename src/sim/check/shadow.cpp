#include "sim/check/shadow.hpp"

namespace warpsmith::sim {

Shadow::Book& Shadow::find_book(u64 number) {
  const auto [found, is_new] = books_->try_emplace(number);
  if (is_new) bytes_held_ += sizeof(Book);
  return found->second;
}

const Shadow::Page* Shadow::find(u64 address) const {
  const auto found = books_->find(address / kBookBytes);
  if (found == books_->end()) return nullptr;
  const Page& page = found->second[address % kBookBytes / kPageBytes];
  return page.is_blank() ? nullptr : &page;
}

u32* Shadow::new_plane(const Page& page) {
  const std::size_t cells = (kPageBytes >> page.shift) + (page.has_steps() ? 0 : kStride);
  auto* plane = static_cast<u32*>(arena_->allocate(cells * sizeof(u32), page.has_steps() ? 4 : 64));
  std::fill_n(plane, cells, 0);
  bytes_held_ += cells * sizeof(u32);
  return plane;
}

std::byte* Shadow::stored_bytes(Page& page) {
  if (page.stored == nullptr) {
    page.stored = static_cast<std::byte*>(arena_->allocate(kPageBytes));
    std::fill_n(page.stored, kPageBytes, std::byte{});
    bytes_held_ += kPageBytes;
  }
  return page.stored;
}

void Shadow::refine(Page& page, int shift, int step_shift) {
  const Page coarse = page;
  page.shift = shift;
  page.step_shift = step_shift;
  page.misfits = page.has_steps() ? ~0U : (1U << shift) - 1;
  for (const Plane plane : {kWrite, kLatest, kOther}) {
    if (!coarse.has(plane)) continue;
    u32* finer = new_plane(page);
    for (u32 i = 0; i < kPageBytes >> shift; ++i) finer[i] = coarse.value_at(plane, i << shift);
    page.planes[plane] = finer;
  }
}

void Shadow::clear() {
  constexpr std::size_t kFirstBlockBytes = 32 << 10;
  if (books_ && books_->empty()) return;
  books_.reset();
  books_.emplace(&arena_.emplace(kFirstBlockBytes));
  bytes_held_ = 0;
  recent_.fill({});
}

}  // namespace warpsmith::sim
