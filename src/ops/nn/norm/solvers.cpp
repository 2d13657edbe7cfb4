#include "ops/nn/norm/solvers.hpp"

#include "ops/nn/norm/boxes.hpp"
#include "ops/nn/norm/resident.hpp"
#include "ops/nn/norm/rows.hpp"
#include "ops/nn/norm/tiles.hpp"
#include "tune/planner.hpp"

namespace warpsmith::nn {

namespace {

using BoxSolver = PlannerSolver<NormProblem, BoxPlanner>;
using ClusterSolver = PlannerSolver<NormProblem, ClusterPlanner>;
using ResidentSolver = PlannerSolver<NormProblem, ResidentPlanner>;
using StreamedSolver = PlannerSolver<NormProblem, StreamedPlanner>;

const Solver* pooled_solver() {
  static const PlannerSolver<NormProblem, PooledPlanner> kPooled(
      {"pooled_norm", 1243, Family::kOther});
  return &kPooled;
}

}  // namespace

std::vector<const Solver*> batch_norm_solvers() {
  static const BoxSolver kPortable({"portable_batch_norm", 1240, Family::kOther});
  static const ClusterSolver kCluster({"cluster_batch_norm", 1241, Family::kOther});
  static const StreamedSolver kStreamed({"streamed_batch_norm", 1242, Family::kOther});
  static const ResidentSolver kResident({"resident_batch_norm", 1244, Family::kOther});
  return {&kPortable, &kCluster, &kStreamed, &kResident, pooled_solver()};
}

std::vector<const Solver*> group_norm_solvers() {
  static const BoxSolver kPortable({"portable_group_norm", 1250, Family::kOther});
  static const ClusterSolver kCluster({"cluster_group_norm", 1251, Family::kOther});
  static const StreamedSolver kStreamed({"streamed_group_norm", 1252, Family::kOther});
  static const ResidentSolver kResident({"resident_group_norm", 1253, Family::kOther});
  return {&kPortable, &kCluster, &kStreamed, &kResident, pooled_solver()};
}

std::vector<const Solver*> layer_norm_solvers() {
  static const BoxSolver kPortable({"portable_layer_norm", 1260, Family::kOther});
  static const PlannerSolver<NormProblem, RowPlanner> kRows(
      {"row_layer_norm", 1261, Family::kOther});
  return {&kPortable, &kRows};
}

}  // namespace warpsmith::nn
