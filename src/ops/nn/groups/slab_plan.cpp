#include "ops/nn/groups/slab_plan.hpp"

#include <bit>
#include <numeric>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"

namespace warpsmith::nn {
namespace {

// Removes the first of `dims`.
Dim take(Dims& dims) {
  const Dim first = dims.front();
  dims.erase(dims.begin());
  return first;
}

// What is left of a run once it has as many whole vectors as any start leaves room for. It is 0
// for aligned runs, short ones, and those that start differently in different tensors.
std::int64_t edges_of(std::int64_t length, const Dims& groups, std::int64_t vector) {
  // The first row then has a thread for each edge.
  constexpr std::int64_t kFewestVectors = 64;
  std::array<std::int64_t, kParameter> shifts{};
  for (std::size_t tensor = 0; tensor < shifts.size() && !groups.empty(); ++tensor) {
    shifts[tensor] = groups[0].strides[tensor] % vector;
  }
  const bool is_aligned = shifts[0] == 0 && length % vector == 0;
  const bool is_alike = std::ranges::count(shifts, shifts[0]) == kParameter;
  if (is_aligned || !is_alike || length < kFewestVectors * vector) return 0;
  return length - (length - (vector - 1)) / vector * vector;
}

}  // namespace

std::optional<Matrices> matrices_of(const GroupProblem& problem) {
  if (problem.is_empty() || problem.alignment() < kSlabVectorBytes) return {};
  Grouping grouping = problem.grouping();
  Dims &groups = grouping.groups, &terms = grouping.terms;
  Matrices m{.vector = kSlabVectorBytes / size_of(problem.dtype()),
             .inputs = problem.is_backward() ? 2 : 1};
  if (!terms.empty() && has_stride(terms[0], 1)) m.plane = take(terms).size;
  std::int64_t length = m.plane;
  if (terms.empty() && m.plane > 1) {
    // Each group is one run, which is folded into rows.
    constexpr std::int64_t kFoldedColumns = 256;
    m.edges = edges_of(length, groups, m.vector);
    length -= m.edges;
    m.plane = std::min(length, kFoldedColumns * m.vector);
    m.rows = ceil_div(length, m.plane);
    m.row_strides.fill(m.plane);
    length -= (m.rows - 1) * m.plane;
  } else {
    if (!terms.empty()) {
      m.row_strides = terms[0].strides;
      m.rows = take(terms).size;
    }
    if (!groups.empty() && has_stride(groups[0], m.plane)) {
      m.channels = take(groups).size;
    }
    length *= m.channels;
  }
  if (!groups.empty()) {
    m.image_strides = groups[0].strides;
    m.images = take(groups).size;
  }
  std::int64_t bits = length;
  for (const int tensor : {kFirst, kSecond, kResult}) {
    bits |= m.row_strides[tensor] | (m.edges > 0 ? 0 : m.image_strides[tensor]);
  }
  // The limit keeps the kernel's sums of 32-bit counts from overflowing.
  const bool is_huge = std::max({m.channels * m.plane, m.rows, m.images * m.channels}) >> 30 != 0;
  if (!terms.empty() || !groups.empty() || bits % m.vector != 0 || is_huge) return {};
  m.columns = m.channels * m.plane / m.vector;
  m.last_row_columns = length / m.vector;
  return m;
}

Cut Cut::from(const Config& config) {
  return {config["channels"], config["column_splits"], config["row_splits"],
          config["height"],   config["slots"],         config["spares_cache"] != 0};
}

Config Cut::config() const {
  return {{"channels", channels},     {"column_splits", column_splits},
          {"row_splits", row_splits}, {"height", height},
          {"slots", slots},           {"spares_cache", spares_cache ? 1 : 0}};
}

SlabPlan::SlabPlan(const Matrices& m, const Cut& cut, Method method)
    : matrices(m),
      cut(cut),
      method(method),
      slabs(ceil_div(m.channels, cut.channels)),
      slab_columns(cut.channels * m.plane / m.vector),
      team(cut.column_splits * cut.row_splits),
      blocks(m.images * slabs * team),
      // An even width keeps the blocks out of each other's sectors.
      width(cut.column_splits == 1 ? slab_columns
                                   : round_up(ceil_div(slab_columns, cut.column_splits), 2)),
      threads(round_up(width * cut.height, 32)),
      rows_per_split(ceil_div(m.rows, cut.row_splits)),
      steps(ceil_div(rows_per_split, cut.height)),
      sharers(std::bit_floor<u64>(std::clamp<std::int64_t>(threads / cut.channels, 1, 32))),
      slot_bytes(m.inputs * width * cut.height * kSlabVectorBytes) {
  // The most channels that one vector meets.
  const std::int64_t pieces = (m.vector - 1 + m.plane - std::gcd(m.plane, m.vector)) / m.plane + 1;
  const std::int64_t pieces_bytes =
      pieces * (width * cut.height | 1) * std::int64_t{sizeof(Summary)};
  const std::int64_t ring_bytes = cut.slots * slot_bytes;
  pieces_offset = method == Method::kCluster ? ring_bytes : 0;
  groups_offset = round_up(std::max(pieces_offset + pieces_bytes, ring_bytes), 16);
  totals_offset = groups_offset + (cut.channels + cut.channels / m.vector) * kSlabGroupBytes;
  shared_bytes = totals_offset + cut.channels * std::int64_t{sizeof(Summary)};
  constexpr std::int64_t kMostPartialsPerThread = 8;
  merges_apart =
      method == Method::kStreamed &&
      ceil_div(team, sharers) * ceil_div(cut.channels * sharers, threads) > kMostPartialsPerThread;
}

std::int64_t SlabPlan::room(const DeviceInfo& device) const {
  constexpr std::int64_t kReservedBytes = 1024, kThreadsByRegisters = 2 * kSlabThreads;
  if (threads > kSlabThreads || shared_bytes > device.shared_bytes_per_block) return 0;
  return std::min(kThreadsByRegisters / threads,
                  device.shared_bytes_per_sm / round_up(shared_bytes + kReservedBytes, 128));
}

SlabParams SlabPlan::params(u32 phase) const {
  const Matrices& m = matrices;
  const auto narrow = [](std::int64_t value) { return static_cast<u32>(value); };
  SlabParams p{.plane = make_divisor(m.plane),
               .slabs = make_divisor(slabs),
               .team = make_divisor(team),
               .column_splits = make_divisor(cut.column_splits),
               .width = make_divisor(width),
               .height = make_divisor(cut.height),
               .channels = narrow(m.channels),
               .slab_channels = narrow(cut.channels),
               .columns = narrow(m.columns),
               .slab_columns = narrow(slab_columns),
               .last_row_columns = narrow(m.last_row_columns),
               .rows = narrow(m.rows),
               .rows_per_split = narrow(rows_per_split),
               .slots = narrow(cut.slots),
               .input_bytes = narrow(slot_bytes / m.inputs),
               .slot_bytes = narrow(slot_bytes),
               .last_slot = narrow((cut.slots - 1) * slot_bytes),
               .sharers_log2 = narrow(std::countr_zero(narrow(sharers))),
               .partials = narrow(merges_apart && phase == kApplyToSplits ? 1 : team),
               .pieces_offset = narrow(pieces_offset),
               .totals_offset = narrow(totals_offset),
               .groups_offset = narrow(groups_offset),
               .edges = narrow(m.edges),
               .phase = phase,
               .spares_cache = cut.spares_cache ? 1U : 0U};
  for (const int tensor : {kFirst, kSecond, kResult}) {
    p.row_strides[tensor] = m.row_strides[tensor];
    p.image_strides[tensor] = m.image_strides[tensor];
    p.step_bytes[tensor] = m.row_strides[tensor] * cut.height * (kSlabVectorBytes / m.vector);
  }
  return p;
}

}  // namespace warpsmith::nn
