#include "ops/selftest_lines.hpp"

#include <array>

namespace warpsmith {
namespace {

struct Line {
  std::string_view text;
  std::string_view more = {};
};

constexpr std::string_view kNhwc = " --in_layout NHWC --fil_layout NHWC --out_layout NHWC";

// A new portable solver needs a line here. Each new kernel adds seconds to the tests on PoCL.
constexpr std::array kQuickLines{
    Line{"conv -n 2 -c 8 -H 9 -W 7 -k 12 -y 3 -x 3 -p 1 -q 1 -u 2 -v 2 -F 2"},
    Line{"convfp16 -n 4 -c 8 -H 19 -W 17 -k 12 -y 3 -x 3 -p 1 -q 1 -F 4 -b 1"},
    Line{"convbfp16 -n 2 -c 8 -H 5 -W 6 -k 16 -y 1 -x 1 -F 1 --add_bias 1 --residual 1 "
         "--activation gelu",
         kNhwc},
    Line{"conv -n 1 -c 16 -H 6 -W 5 -k 17 -y 3 -x 3 -p 1 -q 1 -F 1"},
    Line{"convbfp16 -n 2 -c 72 -H 5 -W 7 -k 24 -y 1 -x 1 -F 1 --moments 1 --prologue 1 "
         "--prologue_addend 1 --prologue_activation relu --prologue_mask 1 --in_layout NHWC "
         "--out_layout NHWC"},
    Line{"conv -n 2 -c 12 -H 5 -W 7 -k 10 -p 1 -q 1 -F 2 --prologue 1 --prologue_addend 2", kNhwc},
    Line{"convbfp16 -n 2 -c 16 -H 9 -W 7 -k 16 -y 3 -x 3 -p 1 -q 1 -g 16 -F 1 --prologue 1 "
         "--prologue_writes 0",
         kNhwc},
    Line{"convfp16 -n 1 -c 8 -H 5 -W 7 -k 8 -y 3 -x 5 -p 1 -q 2 -F 1 --prologue 1", kNhwc},
    Line{"convfp16 -n 1 -c 8 -H 6 -W 7 -k 8 -y 1 -x 5 -q 2 -g 8 -F 1 --prologue 1", kNhwc},
    Line{"convfp16 -n 1 -c 3 -H 5 -W 7 -k 8 -F 4 --prologue 1 --prologue_writes 0", kNhwc},
    Line{"convbfp16 -n 2 -c 16 -H 9 -W 7 -k 16 -y 3 -x 3 -p 1 -q 1 -g 16 -F 2 --prologue 1 "
         "--with_dw 1",
         kNhwc},
    Line{"convbfp16 -n 2 -c 24 -H 5 -W 7 -k 72 -y 1 -x 1 -F 2 --prologue 1 --with_dw 1", kNhwc},
    Line{"conv -n 0 -c 4 -H 5 -W 5 -k 4 -y 3 -x 3 -F 4"},
    Line{"topk --shape 3x5000 --dtype fp16 -k 8"},
    Line{"topk --shape 40x3x7 --dtype fp32 -k 3 --dim 0"},
    Line{"sample --shape 9x1001 --dtype bf16 "
         "--arrays position,temperature,top_k,top_p,min_p,log_probabilities"},
    Line{"activfp16 -n 3 -c 3 -H 7 -W 11 -m gelu -F 1"},
    Line{"softmax -n 2 -c 3000 -H 1 -W 1 -F 1"},
    Line{"poolfp16 --input 2x16x9x8,NHWC -p 1 -q 1 -v 2 -u 2 -F 1"},
    Line{"pool --input 3x5x7x7 -y 7 -x 7 -m avg"},
    Line{"poolfp16 --input 2x16x9x8,NHWC -p 1 -q 1 -v 2 -u 2 --indices 1"},
    Line{"lrn -n 2 -c 19 -H 3 -W 5 -m cross -N 4 -K 2 -F 1"},
    Line{"lrnbfp16 -n 2 -c 3 -H 19 -W 24 -F 2"},
    Line{"resizefp16 -n 2 -c 8 -H 5 -W 7 -L NHWC --out_h 11 --out_w 13"},
    Line{"bnorm -n 5 -c 3 -H 10 -W 14 -m 1 -F 1 -r 1"},
    Line{"bnormfp16 -n 2 -c 8 -H 9 -W 8 -m 1 -L NHWC -f relu --moments 1 --pool 3x2x1"},
    Line{"groupnormfp16 -n 2 -c 12 -H 6 -W 8 -g 3 -f silu -F 1"},
    Line{"layernormbfp16 -n 70 -c 96 -H 1 -W 1 --out_type fp32 -F 1"},
    Line{"gemmfp16 -m 7 -n 37 -k 300 -v 1 --add_bias 1"},
    Line{"transform -x 2x24x5x7,uint8 -y bf16,NHWC -A 0.25"},
    Line{"col2im -x 2x3x7x6,fp16 -k 3x2 -s 2x1 -p 1"},
};

// Each other solver needs a line here. These lie at the edges of the solvers' rules: ragged tiles,
// odd planes, phases with no taps, misaligned pointers, fused epilogues.
constexpr std::array kOtherLines{
    Line{"convfp16 -n 3 -c 72 -H 9 -W 11 -k 136 -y 3 -x 3 -p 1 -q 1", kNhwc},
    Line{"convfp16 -n 2 -c 64 -H 13 -W 10 -k 40 -y 3 -x 2 -p 2 -q 0 -u 3 -v 2 -l 2 -j 1", kNhwc},
    Line{"convfp16 -n 2 -c 64 -H 6 -W 10 -k 64 -y 1 -x 1 -u 2 -v 2 -F 2", kNhwc},
    Line{"convfp16 -n 2 -c 40 -H 5 -W 7 -k 72 -y 1 -x 1 -F 4", kNhwc},
    Line{"convbfp16 -n 3 -c 72 -H 5 -W 6 -k 40 -y 1 -x 1 -F 1"},
    Line{"convfp16 -n 1 -c 32 --in_d 4 -H 5 -W 7 -k 24 --fil_d 3 -y 3 -x 3 --pad_d 1 -p 1 -q 1 "
         "--spatial_dim 3 --in_layout NDHWC --fil_layout NDHWC --out_layout NDHWC"},
    Line{"convbfp16 -n 2 -c 72 -H 8 -W 15 -k 56 -y 1 -x 1"},
    Line{"convbfp16 -n 2 -c 72 -H 8 -W 15 -k 56 -y 1 -x 1 -F 1 --out_layout NHWC"},
    Line{"convbfp16 -n 3 -c 62 -H 7 -W 7 -k 60 -y 3 -x 3 -p 1 -q 1"},
    Line{"convbfp16 -n 2 -c 40 -H 9 -W 9 -k 24 -y 3 -x 3 -p 1 -q 1 -u 2 -v 2 -F 3 --alignment 2 "
         "--alpha 0.5 --beta 2"},
    Line{"conv -n 3 -c 40 -H 6 -W 10 -k 72 -y 1 -x 1 --tf32 1"},
    Line{"conv -n 2 -c 70 -H 6 -W 10 -k 128 -y 3 -x 3 -p 1 -q 1 -F 4 --tf32 1"},
    Line{"convbfp16 -n 3 -c 40 -H 7 -W 9 -k 60 -y 3 -x 5 -p 2 -q 2 -l 2 -F 4"},
    Line{"conv -n 3 -c 36 -H 9 -W 7 -k 50 -y 3 -x 3 -p 1 -q 0 --tf32 1"},
    Line{"conv -n 2 -c 24 -H 6 -W 10 -k 32 -y 1 -x 1 -p 1 -q 1 -F 1 --tf32 1 --add_bias 1 "
         "--residual 1 --activation relu"},
    Line{"conv -n 1 -c 152 -H 1 -W 480 -k 96 -y 1 -x 1 -F 1 --out_layout NHWC --tf32 1"},
    Line{"conv -n 2 -c 33 -H 11 -W 9 -k 35 -y 3 -x 3 -p 1 -q 1"},
    Line{"conv -n 3 -c 17 -H 5 -W 7 -k 20 -y 1 -x 1 -u 2 -v 2"},
    Line{"conv -n 3 -c 20 -H 9 -W 11 -k 35 -y 3 -x 3 -p 1 -q 1 -F 4"},
    Line{"convbfp16 -n 2 -c 3 -H 23 -W 19 -k 24 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2"},
    Line{"convfp16 -n 1 -c 32 -H 12 -W 17 -k 3 -y 3 -x 3 -p 1 -q 1", kNhwc},
    Line{"convfp16 -n 1 -c 24 -H 7 -W 9 -k 72 -y 1 -x 1 -F 1", kNhwc},
    Line{"conv -n 3 -c 1 -H 9 -W 72 -k 10 -y 3 -x 72 --tf32 1"},
    Line{"convbfp16 -n 2 -c 3 -H 16 -W 24 -k 40 -y 8 -x 8 -u 8 -v 8"},
    Line{"convbfp16 -n 3 -c 10 -H 14 -W 14 -k 10 -y 7 -x 7 -p 3 -q 3 -g 10"},
    Line{"convfp16 -n 2 -c 24 -H 11 -W 9 -k 24 -y 3 -x 3 -p 1 -q 1 -u 2 -v 2 -g 24", kNhwc},
    Line{"convbfp16 -n 2 -c 32 -H 7 -W 7 -k 32 -y 3 -x 3 -p 1 -q 1 -g 4"},
    Line{"conv -n 2 -c 12 -H 9 -W 10 -k 12 -y 3 -x 3 -p 1 -q 1 -g 3"},
    Line{"convfp16 -n 2 -c 48 -H 6 -W 7 -k 80 -y 3 -x 3 -p 1 -q 1 -g 2 -F 1", kNhwc},
    Line{"convfp16 -n 4 -c 58 -H 10 -W 11 -k 75 -y 1 -x 1 -F 4", kNhwc},
    Line{"conv -n 8 -c 128 -H 16 -W 16 -k 128 -y 3 -x 3 -p 1 -q 1"},
    Line{"topk --shape 300x40 --dtype int8 -k 5 --smallest"},
    Line{"topk --shape 2x9000 --dtype fp64 -k 2500"},
    Line{"topk --shape 5x3001 --dtype int64 -k 100 --unsorted"},
    Line{"topk --shape 64x71664 --dtype bf16 -k 100"},
    Line{"topk --shape 6x700 --dtype fp16 -k 40 --ragged --no-values --indices-dtype int32"},
    Line{"median --shape 2x3001 --dtype fp32"},
    Line{"activ -n 3 -c 3 -H 7 -W 11 -m 6 -A 2 -B 0.75 -G 3"},
    Line{"activbfp16 -n 2 -c 8 -H 9 -W 20 -m 4 -L NHWC"},
    Line{"softmaxfp16 -n 9 -c 5001 -H 1 -W 1"},
    Line{"softmaxbfp16 -n 2 -c 300 -H 2 -W 12 -a 2"},
    Line{"pool --input 2x3x5x6x7 -Z 2 -o 1 -y 2 -v 3 -q 2 -m avg"},
    Line{"pool --input 2x3x6x7 -p 1 -m max -F 2"},
    Line{"lrnfp16 -n 2 -c 3 -H 5 -W 11 -N 2 -A 0.5 -L NHWC"},
    Line{"bnormfp16 -n 5 -c 24 -H 11 -W 13 -m 1 -L NHWC -F 0 -b 1"},
    Line{"bnorm -n 9 -c 2 -H 30 -W 34 -m 1 -F 2"},
    Line{"groupnormfp16 -n 2 -c 12 -H 6 -W 8 -g 3 -f silu -F 2"},
    Line{"layernormbfp16 -n 70 -c 96 -H 1 -W 1 --out_type fp32 -F 2"},
    Line{"bnormbfp16 -n 3 -c 16 -H 5 -W 7 -m 1 -L NHWC -f relu --residual 1 --mask 1 --moments 1"},
    Line{"bnormfp16 -n 2 -c 8 -H 9 -W 8 -m 1 -L NHWC -f relu -b 1 --pool 3x2x1"},
    Line{"gemmbfp16 -b 2 -m 136 -n 72 -k 328 -u 1 --add_bias 1"},
    Line{"gemmfp16fp32 -m 70 -n 45 -k 99 -C 1 -A 0.5 -B 2"},
    Line{"gemm -m 68 -n 100 -k 52 --tf32 1"},
    Line{"gemm -m 67 -n 35 -k 90 -v 1"},
    Line{"tensor_op -f max -a 3x5x7x7,fp16 -b 5x1x1,fp32 -B 1"},
    Line{"im2col -x 2x3x9x8 -k 3 -p 1 -d 2x1"},
};

void append(Problems& problems, std::span<const Line> lines) {
  for (const auto& [text, more] : lines) {
    for (auto& problem : parse_problems(std::string(text).append(more))) {
      problems.push_back(std::move(problem));
    }
  }
}

}  // namespace

Problems selftest_problems(bool only_quick) {
  Problems problems;
  append(problems, kQuickLines);
  if (!only_quick) append(problems, kOtherLines);
  return problems;
}

}  // namespace warpsmith
