// Observes a launch, and hands on the trace of each cluster, in the order of their numbers.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "sim/ptx/timing/warp_recorder.hpp"

namespace warpsmith::sim::ptx::timing {

class TraceReader {
 public:
  virtual ~TraceReader() = default;

  // Asked of each cluster in turn, until it says no.
  virtual bool wants(u64 cluster) = 0;
  // A trace whose storage may be used again, or a new one.
  virtual std::unique_ptr<ClusterTrace> blank_trace() = 0;
  virtual void read(std::unique_ptr<ClusterTrace> trace) = 0;
};

class Recorder final : public Observer {
 public:
  Recorder(LaunchRecord& launch, TraceReader& reader) : launch_(launch), reader_(reader) {}

  void on_start(Cluster& cluster) override;
  void on_finish(Cluster& cluster) override;
  void on_access(const Access& access) override;
  void on_bulk_access(const BulkAccess& access) override;
  void on_arrive(const Actor& actor, const void* barrier) override;
  void on_phase_end(Cluster& cluster, const void* barrier) override;
  void on_pass(sim::Warp& warp, Lanes lanes, const void* barrier) override;
  bool sees_matrices() const override { return false; }

  // Hands on what a kernel that was stopped had done.
  void flush();
  u64 untraced_instructions() const { return untraced_instructions_; }

 private:
  struct Running {
    ClusterRecord record;
    std::vector<WarpRecorder> warps;
  };

  void hand_on(std::unique_ptr<ClusterTrace> trace);

  LaunchRecord& launch_;
  TraceReader& reader_;
  std::map<u64, Running> running_;  // By number.
  std::map<u64, std::unique_ptr<ClusterTrace>> early_;
  u64 next_ = 0;
  bool has_enough_ = false;
  u64 untraced_instructions_ = 0;
};

}  // namespace warpsmith::sim::ptx::timing
