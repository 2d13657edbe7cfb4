// How slabs.cuh cuts a problem, and what that costs. params.h explains the words.
#pragma once

#include "ops/nn/groups/params.h"
#include "ops/nn/groups/solvers.hpp"

namespace warpsmith::nn {

// A problem, as the frame sees it.
struct Matrices {
  std::int64_t images = 1, rows = 1, channels = 1, plane = 1;
  std::int64_t columns = 0, last_row_columns = 0;
  std::array<std::int64_t, kWalkTensors> row_strides{}, image_strides{};
  std::int64_t vector = 0;
  // Where each image is one run that starts or ends off a vector: the elements outside its rows.
  std::int64_t edges = 0;
  std::int64_t inputs = 1;

  double tensor_bytes() const {
    return static_cast<double>(images * ((rows - 1) * columns + last_row_columns)) *
           double{kSlabVectorBytes};
  }
};

// Nothing if the tensors are not dense enough, or their rows are not whole vectors.
std::optional<Matrices> matrices_of(const GroupProblem& problem);

// The fields of a config.
struct Cut {
  std::int64_t channels, column_splits, row_splits, height, slots;
  bool spares_cache = false;

  static Cut from(const Config& config);
  Config config() const;
  bool operator==(const Cut&) const = default;
};

struct SlabPlan {
  SlabPlan(const Matrices& matrices, const Cut& cut, Method method);

  // The blocks that an SM has room for.
  std::int64_t room(const DeviceInfo& device) const;
  SlabParams params(u32 phase) const;

  Matrices matrices;
  Cut cut;
  Method method;
  std::int64_t slabs, slab_columns, team, blocks;
  std::int64_t width, threads, rows_per_split;
  std::int64_t steps;  // A thread's rows, at most.
  std::int64_t sharers;
  std::int64_t slot_bytes, pieces_offset, totals_offset, groups_offset, shared_bytes;
  bool merges_apart;  // A launch of its own merges the partials.
};

double slab_time_us(const SlabPlan& plan, const DeviceInfo& device);
// The cuts that are worth timing, the most promising first.
std::vector<Cut> promising_cuts(const Matrices& matrices, Method method, const DeviceInfo& device);

}  // namespace warpsmith::nn
