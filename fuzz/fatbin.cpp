#include "compat/cuda/fatbin.hpp"

#include "fuzz.hpp"

void fuzz_one(std::string_view input) {
  using namespace warpsmith::cudart;
  constexpr std::uint64_t kMostBytes = 1 << 20;
  const std::vector<FatbinEntry> entries = read_fatbin(input);
  require(is_fatbin(input) && fatbin_at(input.data()).size() <= input.size(),
          "a container that is accepted is whole");
  for (const FatbinEntry& entry : entries) {
    require(entry.payload.begin() > input.begin() && entry.payload.end() <= input.end(),
            "a payload lies within its container");
  }
  for (const int device : {80, 90}) {
    const FatbinEntry* ptx = choose_ptx(entries, device);
    if (ptx == nullptr) continue;
    require(ptx->is_ptx && ptx->target.runs_on(device), "the device can run what is chosen");
    require(unpack_ptx(*ptx, kMostBytes).size() <= ptx->unpacked_bytes, "the size is as stated");
  }
}
