#include <algorithm>
#include <atomic>

#include "core/math.hpp"
#include "core/parallel.hpp"
#include "matmul/check/product.hpp"

namespace warpsmith::mm {
namespace {

using model::kTile;
using model::Part;
using model::Product;
using numeric::Site;

using Panel = std::array<std::array<double, kTile>, kTile>;

std::array<Part, kTile> parts_from(const model::Index& index, u64 first) {
  std::array<Part, kTile> parts{};
  for (u64 i = 0; i < kTile && first + i < index.count; ++i) parts[i] = part_of(&index, first + i);
  return parts;
}

// tile[column][row] += a[term][row] * b[term][column]
#if defined(__x86_64__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
void multiply_panels(const Panel& a, const Panel& b, int columns, int terms, Panel& tile) {
  for (int column = 0; column < columns; ++column) {
    std::array<double, kTile> sums = tile[column];
    for (int term = 0; term < terms; ++term) {
      const double factor = b[term][column];
#pragma GCC unroll 64
      for (int row = 0; row < kTile; ++row) sums[row] += a[term][row] * factor;
    }
    tile[column] = sums;
  }
}

void multiply_on_host(const Product& p, const model::Task& task, const void* a, const void* b,
                      void* sums) {
  const int columns = std::min<u64>(kTile, p.b.first.count - task.column);
  const auto a_rows = parts_from(p.a.first, task.row);
  const auto b_columns = parts_from(p.b.first, task.column);
  Panel tile{};
  Panel a_panel;
  Panel b_panel;
  for (u64 first = task.first_term; first < task.end_term; first += kTile) {
    const int terms = std::min<u64>(kTile, task.end_term - first);
    const auto a_terms = parts_from(p.a.second, first);
    const auto b_terms = parts_from(p.b.second, first);
    for (int term = 0; term < terms; ++term) {
      for (int i = 0; i < kTile; ++i) {
        a_panel[term][i] = factor_at(&p, a, place_of(&p.a, task.group, a_rows[i], a_terms[term]));
      }
      for (int i = 0; i < columns; ++i) {
        b_panel[term][i] =
            factor_at(&p, b, place_of(&p.b, task.group, b_columns[i], b_terms[term]));
      }
    }
    multiply_panels(a_panel, b_panel, columns, terms, tile);
  }
  const auto sum_rows = parts_from(p.sums.first, task.row);
  const auto sum_columns = parts_from(p.sums.second, task.column);
  for (int column = 0; column < columns; ++column) {
    for (int row = 0; row < kTile; ++row) {
      const i64 offset = place_of(&p.sums, task.group, sum_rows[row], sum_columns[column]);
      const double sum = tile[column][row];
      if (offset < 0 || sum == 0) continue;
      if (p.squares) {
        std::atomic_ref(static_cast<float*>(sums)[offset]) += static_cast<float>(sum);
      } else {
        std::atomic_ref(static_cast<double*>(sums)[offset]) += sum;
      }
    }
  }
}

void multiply(const Site& site, Product p, const void* a, const void* b, void* sums) {
  const int wanted_tasks = 16 * (site.on_host ? host_thread_count() : site.device.info().sm_count);
  p.row_tiles = ceil_div(p.a.first.count, kTile);
  p.column_tiles = ceil_div(p.b.first.count, kTile);
  const std::int64_t slices = ceil_div(wanted_tasks, p.groups * p.row_tiles * p.column_tiles);
  p.slice_terms = round_up(ceil_div(p.a.second.count, slices), 8 * kTile);
  p.slices = ceil_div(p.a.second.count, p.slice_terms);
  if (site.on_host) {
    parallel_for(task_count(&p),
                 [&](u64 task) { multiply_on_host(p, task_of(&p, task), a, b, sums); });
    return;
  }
  const auto blocks = static_cast<u32>(std::min<u64>(task_count(&p), 1 << 20));
  launch_now(site.device, {"matmul/check/product.cu", "multiply"},
             {.grid = {blocks}, .block = {numeric::kCheckThreads}}, a, b, sums, p);
}

}  // namespace

void add_product(const Site& site, const Factors& factors, std::span<void* const> operands,
                 void* sums, void* squares) {
  Product product = factors.product;
  if (product.a.second.count == 0) return;
  const numeric::SiteBuffer a(site, operands[factors.operands[0]], factors.tensors[0]);
  const numeric::SiteBuffer b(site, operands[factors.operands[1]], factors.tensors[1]);
  multiply(site, product, a.data(), b.data(), sums);
  product.squares = 1;
  if (squares != nullptr) multiply(site, product, a.data(), b.data(), squares);
}

}  // namespace warpsmith::mm
