// Decoded code, as far as the scheduler, the checks and the reports know it. Each instruction set
// derives its own from these.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "sim/core/integers.hpp"

namespace warpsmith::sim {

struct Site;
namespace timing {
struct Listing;
}

// kCluster is the shared memory of any block of the cluster. AMD's LDS is kShared, and its scratch
// is kLocal.
enum class Space : u8 { kGeneric, kGlobal, kShared, kCluster, kLocal, kConst, kParam, kRegister };

constexpr bool is_shared(Space space) {
  return space == Space::kShared || space == Space::kCluster;
}

enum class Order : u8 { kWeak, kRelaxed, kAcquire, kRelease, kAcquireRelease };
enum class Scope : u8 { kBlock, kCluster, kDevice };

constexpr bool acquires(Order order) {
  return order == Order::kAcquire || order == Order::kAcquireRelease;
}
constexpr bool releases(Order order) { return order >= Order::kRelease; }

struct alignas(64) CacheLine {
  std::byte bytes[64];
};

struct Instruction {
  u32 statement = 0;  // What the user wrote, which may have become several instructions.
  Order order = Order::kWeak;
  Scope scope = Scope::kDevice;
  bool is_volatile : 1 = false;    // Its order is then kRelaxed.
  bool may_be_atomic : 1 = false;  // A weak store that is also what an atomic one compiles to.
  bool is_matrix : 1 = false;      // The whole warp runs it as one, on one operand.
  bool is_collective : 1 = false;  // Its lanes first wait for each other, as at a block's barrier.
  bool meets_whole_block : 1 = false;  // Every thread of the block must reach this very barrier.
  bool is_system_wide : 1 = false;     // An atomic that the host's own may run beside.
};

// What becomes of the value that a load reads, as far as registers carry it.
struct ValueUses {
  std::vector<bool> by_statement;  // Whether each reads it, or something computed from it.
  // Whether a branch, a call or a warp-wide instruction may wait for it, before the thread next
  // arrives at its cluster's barrier.
  bool may_stall_control = false;
};

// Statements that are numbered together: a function, or a whole code object.
class Code {
 public:
  virtual ~Code() = default;

  // Fills in the statement's text, its place in the code and its source lines.
  virtual void locate(u32 statement, Site& site) const = 0;
  // Whether the value that it reads may decide a branch, as that of a flag or lock does.
  virtual bool may_test_value(u32 statement) const = 0;
  // Asked only of reads of another block's shared memory.
  virtual ValueUses uses_of_value(u32 /*statement*/) const { return {}; }
  // Whether the store's value comes from the load's by way of other lanes, as through a shuffle.
  virtual bool depends_across_lanes(u32 /*store*/, u32 /*load*/) const { return false; }
  // The load of the same address from whose value the store's is computed, as in `*p += 1`.
  virtual std::optional<u32> load_updated_by(u32 /*store*/) const { return std::nullopt; }
  // Whether some path leads from one statement to the other.
  virtual bool may_reach(u32 /*from*/, u32 /*to*/) const { return false; }
  // What completes the statement's asynchronous access, in the words of a report.
  virtual std::string_view wait_for(u32 statement) const = 0;

  mutable std::shared_ptr<timing::Listing> listing;  // Made when it is first timed.
};

struct StatementId {
  const Code* code = nullptr;
  u32 statement = 0;
  auto operator<=>(const StatementId&) const = default;
};

}  // namespace warpsmith::sim
