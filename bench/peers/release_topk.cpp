// A top-k through the C++ API that every release has, for bench/topk_release.py. It is built once
// against each release's headers and library:
//   c++ -std=c++20 -shared -fPIC -I $PREFIX/include release_topk.cpp -L $PREFIX/lib -lwarpsmith
//       -Wl,-rpath,$PREFIX/lib -o release.so
#include <cstdint>
#include <memory>

#include "warpsmith/context.hpp"
#include "warpsmith/topk.hpp"

namespace {

struct Planned {
  warpsmith::Plan plan;
  std::shared_ptr<void> workspace;
};

}  // namespace

// The k largest of each contiguous row, sorted, with int64 indices. The plan is never freed.
extern "C" void* plan_topk(std::int64_t rows, std::int64_t length, std::int64_t k, bool is_bf16) {
  using warpsmith::DataType;
  using warpsmith::TensorDesc;
  const DataType dtype = is_bf16 ? DataType::kBf16 : DataType::kFp32;
  const warpsmith::Context context("cuda");
  const warpsmith::Plan plan =
      context.plan(warpsmith::top_k({.k = k}, TensorDesc::contiguous(dtype, {rows, length}),
                                    TensorDesc::contiguous(dtype, {rows, k}),
                                    TensorDesc::contiguous(DataType::kInt64, {rows, k})));
  return new Planned{plan, context.allocate(plan.workspace_bytes())};
}

extern "C" void run_topk(const Planned* planned, void* x, void* values, void* indices,
                         warpsmith::Stream stream) {
  planned->plan.run({x, values, indices}, planned->workspace.get(), planned->plan.workspace_bytes(),
                    stream);
}
