#include "ops/flags.hpp"

#include <gtest/gtest.h>

#include "core/error.hpp"
#include "ops/operations.hpp"

namespace warpsmith {
namespace {

std::string text_of(const std::string& line) { return parse_problems(line).at(0)->text(); }

TEST(Flags, EveryOperationTakesEverySpelling) {
  struct Case {
    std::string start, name, capitals, value;
  };
  const Case cases[] = {{"conv", "batchsize", "BATCHSIZE", "2"},
                        {"conv", "in_channels", "In-Channels", "2"},
                        {"softmax", "batchsize", "BATCHSIZE", "2"},
                        {"bnorm", "in_channels", "IN-CHANNELS", "2"},
                        {"gemm", "transA", "TRANSA", "1"},
                        {"im2col", "window", "Window", "2"},
                        {"topk --shape 4x6 -k 2", "values-strides", "VALUES_STRIDES", "3,1"}};
  for (const auto& [start, name, capitals, value] : cases) {
    const std::string wanted = text_of(fmt::format("{} --{} {}", start, name, value));
    EXPECT_NE(wanted, text_of(start));
    EXPECT_EQ(wanted, text_of(fmt::format("{} --{}={}", start, name, value)));
    EXPECT_EQ(wanted, text_of(fmt::format("{} --{} {}", start, capitals, value)));
    EXPECT_EQ(wanted, text_of(fmt::format("{0} --{1} 7 --{1} {2}", start, name, value)));
    EXPECT_THROW(text_of(fmt::format("{} --{}", start, name)), Error);
    EXPECT_THROW(text_of(fmt::format("{} --{}s {}", start, name, value)), Error);
  }
}

TEST(Flags, ASwitchTakesNoValue) {
  EXPECT_THROW(text_of("topk --shape 4x6 -k 2 --smallest=0"), Error);
  EXPECT_THROW(text_of("topk --shape 4x6 -k 2 --smallest 0"), Error);
}

TEST(Flags, ARealMustBeFiniteInFp32) {
  for (const char* line : {"conv --alpha 1e39", "gemm -A 1e39", "transform -A -1e39"}) {
    EXPECT_THROW(text_of(line), Error) << line;
  }
}

}  // namespace
}  // namespace warpsmith
