#include "core/bulk.hpp"

#include <sys/mman.h>

#include <memory>

#include "core/parallel.hpp"

namespace warpsmith {

void populate(void* memory, std::size_t bytes) {
  constexpr std::size_t kHugePage = 2 << 20, kPage = 4096, kFewestBytes = 8 * kHugePage;
  if (bytes < kFewestBytes || std::align(kHugePage, kHugePage, memory, bytes) == nullptr) return;
  const std::size_t pages = bytes / kHugePage;
  madvise(memory, pages * kHugePage, MADV_HUGEPAGE);
  parallel_for(static_cast<std::int64_t>(pages), [&](std::int64_t page) {
    char* const first = static_cast<char*>(memory) + page * kHugePage;
    for (std::size_t offset = 0; offset < kHugePage; offset += kPage) first[offset] = 0;
  });
}

}  // namespace warpsmith
