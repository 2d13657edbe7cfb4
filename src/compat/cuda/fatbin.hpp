// The container in which nvcc embeds a program's GPU code: one entry for each target.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sim/ptx/target.hpp"

namespace warpsmith::cudart {

inline constexpr std::uint64_t kMaxFatbinBytes = std::uint64_t{1} << 32;
inline constexpr std::size_t kMaxFatbinEntries = 4096;
inline constexpr std::uint64_t kMaxFatbinPtxBytes = std::uint64_t{1} << 30;

struct FatbinEntry {
  enum class Packing { kPlain, kLz4, kZstd };

  bool is_ptx = false;
  bool is_cubin = false;
  sim::ptx::CodeTarget target;
  Packing packing = Packing::kPlain;
  std::string_view payload;
  std::uint64_t unpacked_bytes = 0;
};

// Each of these throws kBadInput for a container that is damaged or past a limit.

bool is_fatbin(std::string_view first_bytes);
// A container in the program's memory, for as long as its header says that it is.
std::string_view fatbin_at(const void* start);
// Reads only the headers. The entries point into `container`.
std::vector<FatbinEntry> read_fatbin(std::string_view container);
// The PTX for the newest target that the device can run, or null.
const FatbinEntry* choose_ptx(const std::vector<FatbinEntry>& entries, int compute_capability);
// The machine code that the device would run, or null.
const FatbinEntry* choose_cubin(const std::vector<FatbinEntry>& entries, int compute_capability);
std::string unpack(const FatbinEntry& entry, std::uint64_t max_bytes = kMaxFatbinPtxBytes);
std::string unpack_ptx(const FatbinEntry& entry, std::uint64_t max_bytes = kMaxFatbinPtxBytes);

}  // namespace warpsmith::cudart
