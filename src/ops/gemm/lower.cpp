#include "ops/gemm/lower.hpp"

#include "ops/gemm/problem.hpp"

namespace warpsmith::gemm {

mm::Contraction lower(const Spec& spec) {
  const auto tensor = [&](OperandIndex which) {
    return mm::tensor_of({std::string(kOperandNames[which]), BufferRef{which}},
                         describe(spec, which), spec.alignment);
  };
  const auto& [a, b, c] = std::tie(spec.a, spec.b, spec.c);
  mm::Digit rows{spec.m, {a.row, 0, c.row}}, batch{spec.batch, {a.batch, b.batch, c.batch}};
  const bool continues = spec.m == 1 || (a.batch == spec.m * a.row && c.batch == spec.m * c.row);
  if (b.batch == 0 && continues && spec.batch * spec.m <= kMaxSize) {
    rows = {spec.m * spec.batch, spec.m == 1 ? batch.stride : rows.stride};
    batch = {};
  }
  return mm::oriented({.tensors = {tensor(kA), tensor(kB), tensor(kC)},
                       .a = kA,
                       .b = kB,
                       .result = kC,
                       .m = {{rows}},
                       .n = {{mm::Digit{spec.n, {0, b.column, c.column}}}, mm::kPlainIndex, true},
                       .k = {{mm::Digit{spec.k, {a.column, b.row, 0}}}},
                       .groups = batch,
                       .result_dims = {{spec.batch, c.batch},
                                       {spec.m, c.row},
                                       {spec.n, c.column, spec.epilogue.uses_channels()}},
                       .epilogue = spec.epilogue,
                       .tf32 = spec.tf32});
}

}  // namespace warpsmith::gemm
