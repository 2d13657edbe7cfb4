// Plans of several launches, which the CUDA device joins in a graph.
#include <gtest/gtest.h>

#include "cuda/copy_problem.hpp"
#include "device/cuda/driver.hpp"
#include "tune/routine.hpp"

namespace warpsmith::testing {
namespace {

class LaunchGraph : public ::testing::Test {
 protected:
  static constexpr int kCount = 64;

  // Each call has its own tensors, workspace and values.
  struct Tensors {
    alignas(16) std::array<int, kCount> in, out;
    std::array<char, 2048> workspace;
  };

  Routine plan(int launches) {
    solver_.launches = launches;
    return {gpu_, std::make_shared<CopyProblem>(kCount, std::vector<const Solver*>{&solver_}), {}};
  }

  const Tensors& enqueue(const Routine& routine, Stream stream) {
    Tensors& t = *calls_.emplace_back(std::make_unique<Tensors>());
    std::iota(t.in.begin(), t.in.end(), 1000 * static_cast<int>(calls_.size()));
    const std::array<void*, 2> operands{t.in.data(), t.out.data()};
    routine.run({operands, t.workspace.data(), std::ssize(t.workspace), stream});
    return t;
  }

  bool runs_as_graph(const Routine& routine, Stream stream = nullptr) {
    const std::int64_t before = state_.graphs_run;
    const Tensors& t = enqueue(routine, stream);
    EXPECT_EQ(t.out, t.in);
    return state_.graphs_run > before;
  }

  CopySolver solver_{"chain", 2001, {{10, 10}}};
  Device& gpu_ = open_device("cuda");
  FakeDriverState& state_ = fake_driver_state();
  std::vector<std::unique_ptr<Tensors>> calls_;
  char side_stream_ = 0;
};

TEST_F(LaunchGraph, SeveralLaunchesGoAsOneWithEachCallsPointers) {
  const std::int64_t live = state_.live_graphs, copies = state_.copies_run;
  {
    const Routine three = plan(3);
    EXPECT_EQ(state_.copies_run, copies);
    for (int call = 0; call < 3; ++call) EXPECT_TRUE(runs_as_graph(three));
    EXPECT_EQ(state_.copies_run, copies + 9);
    EXPECT_EQ(state_.live_graphs, live + 1);
  }
  EXPECT_EQ(state_.live_graphs, live);
  EXPECT_FALSE(runs_as_graph(plan(1)));
}

TEST_F(LaunchGraph, OneStreamNeverWaitsForAnother) {
  const Routine routine = plan(4);
  EXPECT_FALSE(runs_as_graph(routine, reinterpret_cast<Stream>(cuda::kPerThreadStream)));
  EXPECT_TRUE(runs_as_graph(routine, &side_stream_));
  EXPECT_FALSE(runs_as_graph(routine, nullptr));
  EXPECT_TRUE(runs_as_graph(routine, &side_stream_));
}

TEST_F(LaunchGraph, APlanMadeAndRunInACaptureGivesItPlainLaunches) {
  begin_fake_capture(&side_stream_);
  enqueue(plan(3), &side_stream_);
  const auto replay = end_fake_capture(&side_stream_);
  EXPECT_NE(calls_[0]->out, calls_[0]->in);
  replay();
  EXPECT_EQ(calls_[0]->out, calls_[0]->in);
}

TEST_F(LaunchGraph, ItsNodesKeepTheirClustersAndEarlyStarts) {
  const std::int64_t plain = state_.plain_edges, programmatic = state_.programmatic_edges;
  state_.last_cluster = 0;
  plan(3);
  EXPECT_EQ(state_.last_cluster, 2);
  EXPECT_EQ(state_.plain_edges, plain);
  EXPECT_EQ(state_.programmatic_edges, programmatic + 2);
}

TEST_F(LaunchGraph, PlansOutliveAResetOfTheDevice) {
  const Routine one = plan(1), three = plan(3);
  EXPECT_TRUE(runs_as_graph(three));
  auto buffer = std::make_unique<DeviceBuffer>(gpu_, 256, "from before");
  reset_fake_device();
  EXPECT_FALSE(runs_as_graph(one));
  EXPECT_FALSE(runs_as_graph(three));
  EXPECT_TRUE(runs_as_graph(plan(3)));
  // The reset freed it, and its address may be another's by now.
  const std::int64_t live = state_.live_allocations;
  buffer.reset();
  EXPECT_EQ(state_.live_allocations, live);
}

TEST_F(LaunchGraph, ManyPlansHoldOnlySoManyGraphs) {
  {
    std::vector<std::unique_ptr<Routine>> plans;
    const auto problem =
        std::make_shared<CopyProblem>(kCount, std::vector<const Solver*>{&solver_});
    solver_.launches = 4;
    while (plans.size() < 1024) plans.push_back(std::make_unique<Routine>(gpu_, problem));
    EXPECT_TRUE(runs_as_graph(*plans.front()));
    EXPECT_FALSE(runs_as_graph(plan(3)));
  }
  EXPECT_TRUE(runs_as_graph(plan(3)));
}

TEST_F(LaunchGraph, APlanDoesWithoutAGraphThatTheDriverRefuses) {
  state_.refuses_graphs = true;
  const Routine routine = plan(3);
  state_.refuses_graphs = false;
  EXPECT_FALSE(runs_as_graph(routine));
}

}  // namespace
}  // namespace warpsmith::testing
