#pragma once

#include <utility>
#include <vector>

#include "sim/core/observer.hpp"

namespace warpsmith::sim {

// Tells each of several observers in turn.
class Observers : public Observer {
 public:
  explicit Observers(std::vector<Observer*> all) : all_(std::move(all)) {}

  void add(Observer& observer) { all_.push_back(&observer); }

  void on_start(Cluster& cluster) override { tell<&Observer::on_start>(cluster); }
  void on_finish(Cluster& cluster) override { tell<&Observer::on_finish>(cluster); }
  void on_launch_end(Grid& grid) override { tell<&Observer::on_launch_end>(grid); }
  void on_exit(Warp& warp) override { tell<&Observer::on_exit>(warp); }
  void on_access(const Access& access) override { tell<&Observer::on_access>(access); }
  void on_bulk_access(const BulkAccess& access) override {
    tell<&Observer::on_bulk_access>(access);
  }
  void on_awaited(Ticket ticket, Warp& warp, Lanes lanes) override {
    tell<&Observer::on_awaited>(ticket, warp, lanes);
  }
  void on_signalled(Cluster& cluster, Ticket ticket, const void* barrier) override {
    tell<&Observer::on_signalled>(cluster, ticket, barrier);
  }
  void on_fence(const Actor& actor, FenceKind kind) override {
    tell<&Observer::on_fence>(actor, kind);
  }
  void on_warp_barrier(Warp& warp, Lanes lanes) override {
    tell<&Observer::on_warp_barrier>(warp, lanes);
  }
  void on_join(const Actor& actor) override { tell<&Observer::on_join>(actor); }
  void on_arrive(const Actor& actor, const void* barrier) override {
    tell<&Observer::on_arrive>(actor, barrier);
  }
  void on_phase_end(Cluster& cluster, const void* barrier) override {
    tell<&Observer::on_phase_end>(cluster, barrier);
  }
  void on_pass(Warp& warp, Lanes lanes, const void* barrier) override {
    tell<&Observer::on_pass>(warp, lanes, barrier);
  }

 private:
  template <auto kEvent, class... Arguments>
  void tell(Arguments&... arguments) {
    for (Observer* observer : all_) (*observer.*kEvent)(arguments...);
  }

  std::vector<Observer*> all_;
};

}  // namespace warpsmith::sim
