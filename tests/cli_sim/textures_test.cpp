// Textures and surfaces under `warpsmith sim`.
#include "cli_sim/programs.hpp"

namespace warpsmith::testing {
namespace {

using Textures = WithNvcc;

void build_arrays() {
  nvcc(
      R"(-arch=compute_90 --extended-lambda -Wno-deprecated-declarations "$P/arrays.cu" -lcuda -o arrays)");
}

TEST_F(Textures, ObjectsAndArraysBehaveAsNvidias) {
  build_arrays();
  // It makes bad calls on purpose.
  const auto result = shell(
      "echo 'bad-call * arrays.cu:*' > known; warpsmith sim --check all --suppress known ./arrays "
      "every_geometry linear_and_pitched_memory mipmaps surfaces copies shapes_and_formats "
      "through_the_driver copy_of_part");
  EXPECT_EQ(result.out, "8 cases, 0 failures\n");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_FALSE(contains(result.err, "leak")) << result.err;
}

TEST_F(Textures, EveryBitIsAnH100s) {
  nvcc(R"(-arch=compute_90 --extended-lambda "$P/sampler.cu" -o sampler)");
  const auto result =
      shell(R"(warpsmith sim ./sampler | diff - "$S/tests/sim_conformance/h100/textures.txt")");
  EXPECT_EQ(result.out + result.err, "");
}

TEST_F(Textures, TheChecksSeeTexels) {
  build_arrays();
  auto result = shell("warpsmith sim --check all ./arrays faulty_fetches");
  for (const std::string& words : std::vector<std::string>{
           "at byte 20 of a cudaMallocArray buffer, which nothing has written",
           marked_line("arrays.cu", "UNWRITTEN"), marked_line("arrays.cu", "ARRAY"),
           "the fetch is for a volume", marked_line("arrays.cu", "VOLUME"),
           "in a buffer that has been freed", "is no texture object"}) {
    EXPECT_HAS(result.err, words);
  }
  result = shell("warpsmith sim --check all ./arrays faulty_writes");
  EXPECT_HAS(result.err, "error: global-race");
  EXPECT_HAS(result.err, marked_line("arrays.cu", "RACING_WRITE"));
  result = shell("warpsmith sim ./arrays faulty_place");
  EXPECT_EQ(result.out, "1 cases, 0 failures\n");
  EXPECT_HAS(result.err, "from byte 16 of row 0 of plane 0 are outside a surface");
  EXPECT_HAS(result.err, marked_line("arrays.cu", "SURFACE_READ"));
}

}  // namespace
}  // namespace warpsmith::testing
