#include "compat/cuda/fatbin.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "core/files.hpp"
#include "support/command.hpp"
#include "support/paths.hpp"
#include "warpsmith/error.hpp"

namespace warpsmith::cudart {
namespace {

// Written by NVIDIA's fatbinary: one kernel for sm_80, then for sm_90a.
std::string seed(const std::string& packing) {
  return read_file(testing::source_dir() / "fuzz/seeds/fatbin" / packing, 1 << 20);
}

std::string ptx_of(const std::string& container, int device) {
  const std::vector<FatbinEntry> entries = read_fatbin(container);
  const FatbinEntry* ptx = choose_ptx(entries, device);
  return ptx != nullptr ? unpack_ptx(*ptx) : "none";
}

std::string refusal_of(const std::string& container) {
  try {
    ptx_of(container, 80);
  } catch (const Error& error) {
    return error.kind() == ErrorKind::kBadInput ? error.what() : "the wrong kind of error";
  }
  return "accepted";
}

std::string with_field(std::string container, std::size_t offset, std::uint64_t value) {
  std::memcpy(&container[offset], &value, sizeof value);
  return container;
}

TEST(Fatbin, EveryPackingGivesTheSameText) {
  const std::string text = ptx_of(seed("plain"), 80);
  EXPECT_TRUE(testing::contains(text, ".target sm_80"));
  EXPECT_EQ(read_fatbin(seed("lz4"))[0].packing, FatbinEntry::Packing::kLz4);
  EXPECT_EQ(read_fatbin(seed("zstd"))[0].packing, FatbinEntry::Packing::kZstd);
  EXPECT_EQ(ptx_of(seed("lz4"), 80), text);
  EXPECT_EQ(ptx_of(seed("zstd"), 80), text);
}

TEST(Fatbin, ChoosesTheNewestTargetThatRuns) {
  EXPECT_EQ(ptx_of(seed("zstd"), 75), "none");
  EXPECT_TRUE(testing::contains(ptx_of(seed("zstd"), 90), "sm_90a"));
  EXPECT_TRUE(testing::contains(ptx_of(seed("zstd"), 100), "sm_80"));
}

TEST(Fatbin, RefusesWhatIsPastALimit) {
  constexpr std::size_t kTotal = 8;
  constexpr std::size_t kUnpacked = 16 + 56;
  const auto says = [](const std::string& container, const std::string& words) {
    EXPECT_TRUE(testing::contains(refusal_of(container), words)) << refusal_of(container);
  };
  says(with_field(seed("zstd"), kTotal, kMaxFatbinBytes + 1), "the limit is");
  says(with_field(seed("zstd"), kUnpacked, kMaxFatbinPtxBytes + 1), "the limit is");
  says(with_field(seed("lz4"), kUnpacked, kMaxFatbinPtxBytes), "damaged");
  std::string many = with_field(seed("plain").substr(0, 16), kTotal, 64 * (kMaxFatbinEntries + 1));
  for (std::size_t i = 0; i <= kMaxFatbinEntries; ++i)
    many += with_field(std::string(64, 0), 4, 64);
  says(many, "4096 entries");
}

TEST(Fatbin, DamageIsRefusedAsBadInputOrHarmless) {
  std::mt19937 random(1);
  for (const char* packing : {"plain", "lz4", "zstd"}) {
    const std::string whole = seed(packing);
    for (std::size_t length = 0; length < whole.size(); ++length) {
      EXPECT_TRUE(testing::contains(refusal_of(whole.substr(0, length)), "the fatbin")) << length;
      std::string damaged = whole;
      damaged[length] = static_cast<char>(random());
      EXPECT_NE(refusal_of(damaged), "the wrong kind of error") << length;
    }
  }
}

}  // namespace
}  // namespace warpsmith::cudart
