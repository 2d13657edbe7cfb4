#include "ops/conv/text.hpp"

#include <gtest/gtest.h>

#include "conv/random_spec.hpp"
#include "core/text.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/problem.hpp"
#include "warpsmith/error.hpp"

namespace warpsmith::conv {
namespace {

Line parse(std::string_view text) { return parse_line(split_words(text)); }

TEST(ConvText, CanonicalLinesRoundTrip) {
  Random random(1);
  for (int i = 0; i < 3000; ++i) {
    const ConvProblem problem(random_spec(random, static_cast<Pass>(i % 3)));
    const Line line = parse(problem.text());
    ASSERT_EQ(line.steps.size(), 1U) << problem.text();
    ASSERT_TRUE(line.steps[0].spec == problem.spec()) << problem.text();
  }
}

TEST(ConvText, EqualProblemsHaveOneLine) {
  const std::string line =
      "conv -n 32 -c 1 -H 38 -W 38 -k 1 -y 1 -x 1 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 -g 1 -F 2";
  for (const std::string_view extra :
       {"", "-m conv -t 1 -i 1 -V 0", "--in_layout nhwc --FIL_LAYOUT NHWC", "-l 3 --beta -0",
        "--in_strides 1444x7x38x1", "--spatial_dim 3 --in_d 1 --fil_d 1 --conv_stride_d 2",
        "--conv_stride_d 0 --dilation_d 0", "--alignment 256 -M 1 -z valid"}) {
    EXPECT_EQ(canonical_line(parse(line + " " + std::string(extra)).steps.at(0).spec), line)
        << extra;
  }
}

TEST(ConvText, TransposedPassesAreThoseOfThePlainConvolution) {
  const Line line = parse(
      "convfp16 -m trans -n 2 -c 6 -H 5 -W 7 -k 4 -g 2 -p 1 -q 1 -u 2 -v 2 -Y 1 -b 1 -I NHWC");
  ASSERT_EQ(line.steps.size(), 3U);
  const Spec& forward = line.steps[0].spec;
  EXPECT_EQ(forward.pass, Pass::kBackwardData);
  EXPECT_EQ(line.steps[1].spec.pass, Pass::kForward);
  EXPECT_EQ(shape_of(forward, line.output()), (Dims{2, 4, 1, 10, 13}));
  EXPECT_EQ(shape_of(forward, kW), (Dims{6, 2, 1, 3, 3}));
  EXPECT_TRUE(is_dense(forward, line.input(), Layout::kNhwc));
  EXPECT_TRUE(forward.epilogue.bias);
  EXPECT_FALSE(line.steps[1].spec.epilogue.bias);

  const auto problems = problems_of(line);
  ASSERT_EQ(problems.size(), 4U);
  EXPECT_EQ(problems[3]->operands()[kY].desc.shape, (std::vector<std::int64_t>{2, 4, 1, 10, 13}));
  for (const auto& problem : problems) {
    const auto again = problems_of(parse(problem->text()));
    ASSERT_EQ(again.size(), 1U);
    EXPECT_EQ(again[0]->text(), problem->text());
  }
}

TEST(ConvText, SamePaddingIsThatOfMiopen) {
  const Spec spec = parse("conv -H 9 -W 8 -y 5 -x 5 -u 2 -v 2 -z same").steps[0].spec;
  EXPECT_EQ(spec.axes[kHeight].pad, 2);
  EXPECT_EQ(spec.axes[kWidth].pad, 1);
}

TEST(ConvText, BadLinesNameTheValueAndTheRule) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"convint8", "'convint8' is not offered"},
      {"conv --nope 1", "conv has no flag '--nope'"},
      {"conv -nn 1", "conv has no flag '-nn'"},
      {"conv -n", "-n needs a value"},
      {"conv -i 1x", "'1x'"},
      {"conv -n -1", "batch size is -1"},
      {"conv -c 6 -k 8 -g 4", "6 channels and 4 groups"},
      {"conv -g 0", "group count is 0"},
      {"conv -H 2 -y 5 -p 1", "spans 5 along the height"},
      {"conv -v 0", "stride along the width is 0"},
      {"conv -p -1", "padding along the height is -1"},
      {"conv -H 9223372036854775807", "below 2^31"},
      {"conv -n 2000000000 -c 2000000000 -H 2000000000 -W 2000000000", "too large"},
      {"conv -m trans -H 2000000000 -u 2000000000", "below 2^31"},
      {"conv -m trans -u 2 -Y 2", "output padding along the height is 2"},
      {"conv -X 1", "only a transposed"},
      {"conv -F 8", "from 0 to 7"},
      {"conv -I NCDHW", "NCHW, NHWC, CHWN"},
      {"conv -Z 1 -L 4", "vectorised"},
      {"conv -U fp8", "casts"},
      {"conv -F 1 --out_strides 0x900x30x1", "must not overlap"},
      {"conv --in_strides 1x1", "it needs 4"},
      {"conv -F 4 --activation relu", "no bias, residual, activation"},
      {"convfp16 --tf32 1", "applies to fp32"},
      {"conv --alpha 1e39", "finite"},
      {"conv --alignment 12", "power of two"},
  };
  for (const auto& [line, message] : cases) {
    try {
      parse(line);
      ADD_FAILURE() << "accepted: " << line;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kBadInput);
      EXPECT_NE(std::string(error.what()).find(message), std::string::npos) << error.what();
    }
  }
}

TEST(ConvText, ExtremeValuesAreTakenOrRefused) {
  Random random(2);
  const std::span<const Flag> flags = line_flags();
  int taken = 0;
  for (int i = 0; i < 5000; ++i) {
    std::string text = random.percent(30) ? "conv -m trans" : "conv";
    for (int count = 0; count < 3; ++count) {
      text += " --" + std::string(flags[random.between(0, 23)].name) + " " +
              random.one_of({"0", "1", "2", "3", "-1", "65536", "2147483647", "2147483648",
                             "9223372036854775807", "-9223372036854775808"});
    }
    try {
      for (const auto& problem : problems_of(parse(text))) {
        EXPECT_EQ(problems_of(parse(problem->text())).at(0)->text(), problem->text());
      }
      ++taken;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kBadInput) << text;
    }
  }
  EXPECT_GT(taken, 500);
}

}  // namespace
}  // namespace warpsmith::conv
