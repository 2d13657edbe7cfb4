#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "sim/amdgpu/exec/access.hpp"

namespace warpsmith::sim::amdgpu {

// Follows what a block's waves have read of unwritten memory through their registers, LDS and
// scratch, and reports the read once its value matters: in global memory, an address, a comparison
// or a scalar. Reductions read past their data and drop the values, and compilers hoist loads.
class UndefinedValues {
 public:
  void note_load(const Wave& wave, const Instruction& load, Lanes lanes,
                 std::function<void()> report);
  void before(const Wave& wave, const Instruction& in);
  // While the instruction runs.
  void note_access(const Wave& wave, const Instruction& in, Space space, AccessKind kind, u32 bytes,
                   Lanes lanes, const u64* host);

 private:
  using Origin = std::function<void()>;  // Reports the read.
  struct Taint {
    Lanes lanes = 0;
    const Origin* origin = nullptr;

    void add(const Taint& other, Lanes among = kEveryLane);
    void report(Lanes among = kEveryLane) const;
  };

  Taint read(const Wave& wave, const Operand& operand) const;
  // Clears the `replaced` lanes first.
  void write(const Wave& wave, const Operand& operand, Lanes replaced, const Taint& taint);
  void compute(const Wave& wave, const Instruction& in);
  void access(const Wave& wave, const Instruction& in);

  std::map<std::pair<const Wave*, const Instruction*>, Origin> origins_;
  std::unordered_map<u32, Taint> registers_;      // By wave and register.
  std::unordered_map<u64, const Origin*> words_;  // By the host's address.
  Taint data_;                                    // Of the running store.
};

}  // namespace warpsmith::sim::amdgpu
