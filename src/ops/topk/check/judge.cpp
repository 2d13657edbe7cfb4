#include "ops/topk/check/judge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/math.hpp"
#include "core/tensor.hpp"
#include "ops/topk/check/certificate.h"
#include "ops/topk/check/reference.hpp"

namespace warpsmith::topk {
namespace {

constexpr std::int64_t kMostHostElements = 1 << 16;
// Blocks that inspect results, if the rows are fewer: enough to fill a GPU.
constexpr std::int64_t kMostShares = 1024;

bool is_on_host(const Device& device, const Layout& layout, CheckPlace place) {
  if (layout.k == 0) return true;
  if (place != CheckPlace::kDefault) return place == CheckPlace::kHost;
  return device.info().simulated() || layout.rows * layout.n <= kMostHostElements;
}

Format format_of(DataType dtype) {
  const u32 exponent_bits = dtype == DataType::kFp16 ? 5 : dtype == DataType::kFp64 ? 11 : 8;
  return {8U * size_of(dtype), is_floating(dtype) ? exponent_bits : 0, dtype == DataType::kUint8};
}

// An infinity, or an integer type's limit, that ranks below every number.
u64 missing_value(const Spec& spec) {
  const Format format = format_of(spec.x.dtype);
  const u64 sign = sign_of(format);
  if (format.exponent_bits != 0) return infinity_of(format) | (spec.largest ? sign : 0);
  return (format.is_unsigned ? 0 : sign) ^ (spec.largest ? 0 : sign | (sign - 1));
}

KernelSpec check_kernel(const char* entry) { return {"ops/topk/check/check.cu", entry}; }

LaunchShape check_shape(const Device& device, std::int64_t jobs) {
  const auto blocks = static_cast<u32>(std::min<std::int64_t>(jobs, 32 * device.info().sm_count));
  return {.grid = {blocks}, .block = {CHECK_THREADS}};
}

std::int64_t chunk_count(const Layout& layout) {
  return layout.rows * ceil_div(layout.n, CHECK_CHUNK);
}

std::string describe(const RowReport& report) {
  const std::string place = fmt::format("place {} ", report.flawed_place);
  switch (report.flaw) {
    case kIndexOutOfRange: return place + "holds an index that is out of range";
    case kValueDiffers: return place + "holds a value that is not the one at its index";
    case kOutOfOrder: return place + "does not rank below the place before it";
    case kIndexRepeated: return place + "holds an index that another holds too";
    case kNotMissing: return place + "is past the row's length, but its index is not -1";
    default:
      return fmt::format("index {} is the result's last but has rank {}; it should have rank {}",
                         report.worst.index, report.reaching, report.expected);
  }
}

}  // namespace

std::vector<std::byte> download(Device& device, const void* from, const TensorDesc& desc) {
  std::vector<std::byte> bytes(span_bytes(desc));
  if (!bytes.empty()) device.copy_to_host(bytes.data(), from, std::ssize(bytes));
  return bytes;
}

void fill_lengths(Device& device, const TopkProblem& problem, void* lengths, DataKind kind,
                  std::uint64_t seed) {
  const Layout& layout = problem.layout();
  if (problem.is_empty()) return;
  const TensorDesc desc = lengths_desc(problem.spec());
  std::vector<std::byte> bytes = download(device, lengths, desc);
  for (std::int64_t row = 0; row < layout.rows; ++row) {
    const u64 random = scramble(scramble(seed + kind) + row);
    const auto up_to = [&](i64 most) { return static_cast<i64>((random >> 8) % (most + 1)); };
    const std::array<i64, 10> hard{0,
                                   -1,
                                   1,
                                   layout.k - 1 + up_to(2),
                                   layout.n + up_to(2),
                                   up_to(2 * layout.k),
                                   up_to(layout.n / 16),
                                   up_to(layout.n),
                                   up_to(layout.n),
                                   up_to(layout.n)};
    const i64 length =
        kind == kNormal ? layout.n - up_to(layout.n / 2) : hard[random % hard.size()];
    const int size = size_of(desc.dtype);
    std::memcpy(&bytes[row_start(&layout, row).lengths * size], &length, size);
  }
  if (!bytes.empty()) device.copy_to_device(lengths, bytes.data(), std::ssize(bytes));
}

void fill_input(Device& device, const TopkProblem& problem, void* x, DataKind kind,
                std::uint64_t seed, CheckPlace place) {
  const Layout& layout = problem.layout();
  const DataSet data{format_of(problem.dtype()), kind, scramble(seed + kind)};
  // Threads would race to write an element that several places share.
  if (!is_on_host(device, layout, place) && !may_overlap_itself(problem.spec().x)) {
    launch_now(device, check_kernel("topk_fill"), check_shape(device, chunk_count(layout)), x,
               layout, data);
    device.synchronize(nullptr);
    return;
  }
  std::vector<std::byte> bytes = download(device, x, problem.spec().x);
  const int size = size_of(problem.dtype());
  for (std::int64_t row = 0; row < layout.rows; ++row) {
    const std::int64_t start = row_start(&layout, row).x;
    for (std::int64_t i = 0; i < layout.n; ++i) {
      const u64 bits = element_bits(data, &layout, row, i);
      std::memcpy(&bytes[(start + i * layout.step.x) * size], &bits, size);
    }
  }
  if (!bytes.empty()) device.copy_to_device(x, bytes.data(), std::ssize(bytes));
}

Judge::Judge(Device& device, const TopkProblem& problem, std::span<void* const> operands,
             CheckPlace place)
    : device_(device), problem_(problem), on_host_(is_on_host(device, problem.layout(), place)) {
  if (!on_host_) return;
  x_ = download(device, operands[kX], problem.spec().x);
  std::vector<std::byte> lengths;
  if (problem.is_ragged() && !problem.is_empty()) {
    lengths = download(device, operands[kLengths], lengths_desc(problem.spec()));
  }
  expected_ = reference_indices(problem, x_.data(), lengths.data());
}

std::string Judge::complaint(std::span<void* const> operands) const {
  return on_host_ ? compare_with_reference(operands) : check_certificate(operands);
}

std::string Judge::compare_with_reference(std::span<void* const> operands) const {
  const Spec& spec = problem_.spec();
  const Layout& layout = problem_.layout();
  std::vector<std::byte> values;
  if (spec.has_values) values = download(device_, operands[kValues], values_desc(spec));
  const std::vector<std::byte> indices = download(device_, operands[kIndices], indices_desc(spec));
  const int size = size_of(spec.x.dtype);
  const std::int64_t written = problem_.written();
  const u64 missing = missing_value(spec);

  for (std::int64_t row = 0; row < layout.rows; ++row) {
    const Offsets start = row_start(&layout, row);
    std::vector<std::pair<std::int64_t, std::int64_t>> found;  // An index, and its place.
    found.reserve(written);
    for (std::int64_t place = 0; place < written; ++place) {
      found.emplace_back(number_at(indices.data(), start.indices + place * layout.step.indices,
                                   spec.indices_dtype),
                         place);
    }
    const auto first = expected_.begin() + row * written;
    std::vector<std::int64_t> expected(first, first + written);
    if (!spec.sorted) {  // The missing places still come last.
      const std::int64_t present = std::ranges::find(expected, -1) - expected.begin();
      std::sort(found.begin(), found.begin() + present);
      std::sort(expected.begin(), expected.begin() + present);
    }
    for (std::int64_t i = 0; i < written; ++i) {
      const auto [index, place] = found[i];
      if (index != expected[i]) {
        return fmt::format("row {}: place {} holds index {}; it should hold {}", row, place, index,
                           expected[i]);
      }
      if (!spec.has_values) continue;
      const std::byte* held = &values[(start.values + place * layout.step.values) * size];
      const std::byte* right = index < 0 ? reinterpret_cast<const std::byte*>(&missing)
                                         : &x_[(start.x + index * layout.step.x) * size];
      if (std::memcmp(held, right, size) != 0) {
        return fmt::format("row {}: place {} holds {} at index {}; it should hold {}, bit for bit",
                           row, place, static_cast<double>(number_at(held, 0, spec.x.dtype)), index,
                           static_cast<double>(number_at(right, 0, spec.x.dtype)));
      }
    }
  }
  return {};
}

std::string Judge::check_certificate(std::span<void* const> operands) const {
  const Spec& spec = problem_.spec();
  const Layout& layout = problem_.layout();
  const Format format = format_of(problem_.dtype());
  const Demands demands{spec.largest,
                        spec.sorted,
                        spec.prefers_nan,
                        spec.has_values,
                        8U * size_of(spec.indices_dtype),
                        spec.lengths_dtype ? 8U * size_of(*spec.lengths_dtype) : 0,
                        missing_value(spec)};
  const auto shares = static_cast<u32>(
      std::min(ceil_div(problem_.written(), CHECK_CHUNK), ceil_div(kMostShares, layout.rows)));
  const DeviceBuffer taken(device_, 8 * (spec.sorted ? 1 : ceil_div(layout.rows * layout.n, 64)),
                           "taken indices");
  const DeviceBuffer on_device(device_, shares * layout.rows * sizeof(RowReport), "row reports");
  device_.fill(taken.data(), 0, taken.bytes(), nullptr);
  LaunchShape by_share = check_shape(device_, layout.rows);
  by_share.grid.y = shares;
  launch_now(device_, check_kernel("topk_inspect"), by_share, operands[kX],
             operands[spec.has_values ? kValues : kX], operands[kIndices],
             operands[problem_.is_ragged() ? kLengths : kX], layout, format, demands, shares,
             taken.data(), on_device.data());
  launch_now(device_, check_kernel("topk_join_reports"),
             check_shape(device_, ceil_div(layout.rows, CHECK_THREADS)), layout, format, demands,
             shares, on_device.data());
  launch_now(device_, check_kernel("topk_count_reaching"),
             check_shape(device_, chunk_count(layout)), operands[kX], layout, format, demands,
             on_device.data());

  std::vector<RowReport> reports(layout.rows);
  device_.copy_to_host(reports.data(), on_device.data(), layout.rows * sizeof(RowReport));
  for (std::int64_t row = 0; row < layout.rows; ++row) {
    if (reports[row].flaw != kNoFlaw || reports[row].reaching != reports[row].expected) {
      return fmt::format("row {}: {}", row, describe(reports[row]));
    }
  }
  return {};
}

}  // namespace warpsmith::topk
