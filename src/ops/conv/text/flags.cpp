#include <array>

#include "ops/conv/prologue/problem.hpp"
#include "ops/conv/text.hpp"
#include "ops/epilogue_flags.hpp"

namespace warpsmith::conv {
namespace {

constexpr auto kFlags = std::to_array<Flag>({
    {'n', "batchsize", "100", "images"},
    {'c', "in_channels", "3", "input channels, over all groups"},
    {'k', "out_channels", "32", "output channels, over all groups"},
    {'g', "group_count", "1", "groups; must divide both channel counts"},
    {'_', "spatial_dim", "2", "2 or 3; at 2 the depth flags are not read"},
    {'!', "in_d", "32", "input depth"},
    {'H', "in_h", "32", "input height"},
    {'W', "in_w", "32", "input width"},
    {'@', "fil_d", "3", "filter depth"},
    {'y', "fil_h", "3", "filter height"},
    {'x', "fil_w", "3", "filter width"},
    {'$', "pad_d", "0", "zeros on both sides of the depth"},
    {'p', "pad_h", "0", "zeros on both sides of the height"},
    {'q', "pad_w", "0", "zeros on both sides of the width"},
    {'#', "conv_stride_d", "1", "stride along the depth"},
    {'u', "conv_stride_h", "1", "stride along the height"},
    {'v', "conv_stride_w", "1", "stride along the width"},
    {'^', "dilation_d", "1", "dilation along the depth"},
    {'l', "dilation_h", "1", "dilation along the height"},
    {'j', "dilation_w", "1", "dilation along the width"},
    {'%', "trans_output_pad_d", "0", "extra output depth in trans mode"},
    {'Y', "trans_output_pad_h", "0", "extra output height in trans mode"},
    {'X', "trans_output_pad_w", "0", "extra output width in trans mode"},
    {'F', "forw", "0", "sum of 1 forward, 2 backward data, 4 backward weights; 0 is all"},
    {'m', "mode", "conv", "conv, or trans for a transposed convolution"},
    {'z', "pad_mode", "default", "default, same or valid; the last two replace the padding"},
    {'I', "in_layout", "", "NCHW, NHWC, CHWN, NCDHW or NDHWC; channels first by default"},
    {'f', "fil_layout", "", "the filter's layout, likewise"},
    {'O', "out_layout", "", "the output's layout, likewise"},
    {'b', "bias", "0", "1 adds a bias going forward, and computes its gradient going back"},
    {'M', "math_type", "-1", "0 allows TF32; 1 and -1 are strict fp32"},
    {'Z', "tensor_vect", "0", "must be 0: vectorised layouts are not offered"},
    {'L', "vector_length", "1", "must be 1: vectorised layouts are not offered"},
    {'U', "in_cast_type", "-1", "must be -1: casts are not offered"},
    {'R', "wei_cast_type", "-1", "must be -1: casts are not offered"},
    {'T', "out_cast_type", "-1", "must be -1: casts are not offered"},

    {'\0', "pad_after_d", "", "zeros after the depth, if unlike those before"},
    {'\0', "pad_after_h", "", "zeros after the height, if unlike those before"},
    {'\0', "pad_after_w", "", "zeros after the width, if unlike those before"},
    {'\0', "in_strides", "", "in place of a layout: strides in elements, as NxCx[Dx]HxW"},
    {'\0', "fil_strides", "", "the filter's strides, likewise"},
    {'\0', "out_strides", "", "the output's strides, likewise"},
    {'\0', "alignment", "16", "every pointer is a multiple of this many bytes"},
    {'\0', "tf32", "0", "1 allows fp32 inputs to be rounded to TF32"},
    {'\0', "alpha", "1", "the sum's factor"},
    {'\0', "beta", "0", "the factor of the result's old value"},
    {'\0', "fp32_dw", "0", "1 makes the weight gradient fp32"},
    {'\0', "with_dw", "0",
     "1 makes backward data with a prologue give dw too; 2 makes x from the saved tensor"},
    {'\0', "only_bias_gradient", "0", "1 computes the bias gradient, and no pass"},

    {'i', "iter", "10", "timed runs"},
    {'t', "time", "0", "1 prints timings"},
    {'V', "verify", "1", "1 checks the results"},
    {'w', "wall", "0", "1 prints wall-clock times; 2 warms up first"},
    {'s', "search", "0", "1 tunes"},
    {'S', "solution", "-1", "a solver's id or name; 0 is the first listed; -1 finds one"},
    {'C', "verification_cache", "", "accepted; references are computed afresh"},
    {'d', "in_data", "", "raw file with the input"},
    {'e', "weights", "", "raw file with the filter"},
    {'a', "in_bias", "", "raw file with the bias"},
    {'D', "dout_data", "", "raw file with the output's gradient"},
    {'o', "dump_output", "0", "1 writes the tensors to dump_*.bin"},
    {'G', "gpualloc", "0", "accepted; tensors are always made on the device"},
    {'r', "pad_val", "0", "accepted; has no effect"},
    {'P', "printconv", "1", "accepted; has no effect"},
    {'&', "tuning_policy", "0", "a value of MIOPEN_FIND_ENFORCE"},
    {'N', "init_output_nan", "0", "accepted; checked outputs always start poisoned"},
    {'~', "gpubuffer_check", "0", "accepted; checked buffers always have guard bands"},
    {'J', "use_hip_graph", "0", "accepted; timed runs are always graph replays"},
});

}  // namespace

std::span<const Flag> line_flags() {
  static const std::vector<Flag> kAll = merged(merged(kFlags, epilogue_flags()), prologue_flags());
  return kAll;
}

}  // namespace warpsmith::conv
