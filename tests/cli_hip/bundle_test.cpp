#include "compat/hip/bundle.hpp"

#include <gtest/gtest.h>
#include <zlib.h>
#include <zstd.h>

#include <random>

#include "support/environment.hpp"

namespace warpsmith::hip_runtime {
namespace {

std::string number(std::uint64_t value, int bytes) {
  return {reinterpret_cast<const char*>(&value), static_cast<std::size_t>(bytes)};
}

const std::string kOld(5000, 'o');
const std::string kNew(70000, 'n');

std::string plain_bundle() {
  std::string bundle = "__CLANG_OFFLOAD_BUNDLE__" + number(3, 8);
  const auto add = [&](std::uint64_t offset, std::uint64_t bytes, const std::string& name) {
    bundle += number(offset, 8) + number(bytes, 8) + number(name.size(), 8) + name;
  };
  add(4096, 0, "host-x86_64-unknown-linux-gnu-");
  add(4096, kOld.size(), "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-");
  add(4096 + kOld.size(), kNew.size(), "hipv4-amdgcn-amd-amdhsa--gfx942");
  bundle.resize(4096);
  return bundle + kOld + kNew;
}

std::string packed_bundle(int version, bool is_zstd) {
  const std::string plain = plain_bundle();
  std::string packed(plain.size(), '\0');
  uLongf bytes = packed.size();
  if (is_zstd) {
    bytes = ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1);
  } else {
    compress(reinterpret_cast<Bytef*>(packed.data()), &bytes,
             reinterpret_cast<const Bytef*>(plain.data()), plain.size());
  }
  packed.resize(bytes);
  const int size_bytes = version == 3 ? 8 : 4;
  const std::string total =
      version == 1 ? "" : number(16 + 2 * size_bytes + packed.size(), size_bytes);
  return "CCOB" + number(version, 2) + number(is_zstd ? 1 : 0, 2) + total +
         number(plain.size(), size_bytes) + number(0, 8) + packed;
}

std::vector<std::string> every_packing() {
  std::vector<std::string> bundles{plain_bundle()};
  for (const int version : {1, 2, 3}) {
    for (const bool is_zstd : {false, true}) bundles.push_back(packed_bundle(version, is_zstd));
  }
  return bundles;
}

TEST(Bundle, EveryPackingGivesTheSameCode) {
  for (const std::string& bundle : every_packing()) {
    const std::string_view in_memory = bundle_at(bundle.data());
    EXPECT_EQ(targets_of_bundle(in_memory), (std::vector<std::string>{"gfx90a", "gfx942"}));
    EXPECT_EQ(unpack_code_object(in_memory, "gfx90a"), kOld);
    EXPECT_EQ(unpack_code_object(bundle, "gfx942"), kNew);
    EXPECT_EQ(unpack_code_object(bundle, "gfx908"), std::nullopt);
  }
}

TEST(Bundle, DamageIsRefusedAsBadInputOrHarmless) {
  std::mt19937 random(1);
  for (const std::string& sound : every_packing()) {
    EXPECT_CONTAINS(
        testing::message_of(
            ErrorKind::kBadInput,
            [&] { unpack_code_object(sound.substr(0, sound.size() * 2 / 3), "gfx942"); }),
        "offload bundle");
    for (int round = 0; round < 200; ++round) {
      std::string bundle = sound;
      bundle[random() % std::min<std::size_t>(bundle.size(), 220)] = static_cast<char>(random());
      EXPECT_NE(
          testing::message_of(ErrorKind::kBadInput, [&] { unpack_code_object(bundle, "gfx942"); }),
          "(an error of another kind)");
    }
  }
}

}  // namespace
}  // namespace warpsmith::hip_runtime
