// Turns the dependences of scheduled instructions into delays and scoreboards.
#pragma once

#include <map>
#include <vector>

#include "sim/ptx/timing/compiler/schedule.hpp"

namespace warpsmith::sim::ptx::timing {

class Scoreboarding {
 public:
  explicit Scoreboarding(const std::vector<Liveness>& lives)
      : lives_(lives), versions_(lives.size()) {}

  // Fills `ops`, which must stay in place until link(), with one version of a stretch.
  void emit(u32 stretch, const Dependences& dependences, const Schedule& schedule,
            std::vector<Op>& ops);
  // Adds the waits for results that were on their way when an earlier stretch ended.
  void link();

 private:
  struct Version {
    std::vector<Op>* ops = nullptr;
    std::map<u32, u32> first_readers;  // Of the registers that come from outside.
    std::multimap<u32, u32> renamed;   // Those that leave unread, and under what name.
  };
  struct Pending {
    u32 stretch;
    u32 reg;
    u8 scoreboard;
  };

  void follow(const Pending& start);

  const std::vector<Liveness>& lives_;
  std::vector<std::vector<Version>> versions_;
  std::vector<Pending> pending_;
  u32 lasting_ = 0;  // How many scoreboards have outlasted a stretch.
};

}  // namespace warpsmith::sim::ptx::timing
