#include "sim/ptx/timing/compiler/recipes.hpp"

#include <algorithm>

namespace warpsmith::sim::ptx::timing {
namespace {

constexpr double kSpecialRegisterLatency = 24;
constexpr double kVoteLatency = 12;
// A product of 64 bits keeps its scheduler from issuing for this share of its interval.
constexpr float kWideDispatchShare = 0.8F;
constexpr double kUniformPenalty = 2;
constexpr double kMmaProducts = 16 * 8 * 16;

Op on(Pipe pipe, double latency, double interval) {
  return {.latency = static_cast<float>(latency),
          .interval = static_cast<float>(interval),
          .pipe = pipe};
}

Op on(Pipe pipe, const Pipeline& pipeline) { return on(pipe, pipeline.latency, pipeline.interval); }

Op matrix_product(const Node& node, const Hardware& hardware) {
  if (node.type == Type::kF64) {
    // Shapes beyond m8n8k4 have twice the rate of DFMA.
    const double steps = std::max(8.0, node.work * kMmaProducts / (2 * kLanes));
    const double interval = steps * hardware.fp64.interval;
    return on(Pipe::kTensor, hardware.fp64.latency + interval, interval);
  }
  const double unit = kMmaProducts * hardware.schedulers / hardware.mma_rate;
  const double latency = node.work <= 1 ? hardware.mma_latency * (1 + 2 * node.work) / 3
                                        : hardware.mma_latency + (node.work - 1) * unit;
  return on(Pipe::kTensor, latency, std::max(node.work, 2.0F / 3) * unit);
}

// Its latency is what the scheduler plans for; the real one is known only when it runs.
Op own_action(const Node& node, const Hardware& hardware) {
  Op op;
  switch (node.action) {
    case Action::kLoad:
    case Action::kAtomic:
      op = on(Pipe::kMemory, is_shared(node.space) ? hardware.shared_latency : hardware.l2_latency,
              hardware.schedulers);
      break;
    case Action::kConstantLoad: op = on(Pipe::kControl, hardware.constant_latency, 0); break;
    case Action::kStore:
    case Action::kAsyncCopy:
    case Action::kAsyncStore: op = on(Pipe::kMemory, 1, hardware.schedulers); break;
    case Action::kWgmma:
      op = on(Pipe::kTensor, 1,
              node.work * kMmaProducts * hardware.schedulers / hardware.wgmma_rate);
      break;
    default: op = on(Pipe::kControl, 1, 0);
  }
  op.action = node.action;
  op.traits = node.traits;
  op.argument = static_cast<u16>(std::min<u32>(node.argument, 0xFFFF));
  return op;
}

Op cost_of(char kind, const Node& node, const Hardware& hardware) {
  const Pipeline& multiply = hardware.integer_multiply;
  switch (kind) {
    case 'f': return on(Pipe::kFp32, hardware.fp32);
    case 'h': return on(Pipe::kFp16, hardware.fp16);
    case 'd': return on(Pipe::kFp64, hardware.fp64);
    case 'i': return on(Pipe::kInteger, hardware.integer);
    case 'm': return on(Pipe::kMultiply, multiply);
    case 'w': {
      Op op = on(Pipe::kMultiply, 2 * multiply.latency + 1, 2 * multiply.interval);
      op.dispatch = std::max(1.0F, kWideDispatchShare * op.interval);
      return op;
    }
    case 'u':
      return on(Pipe::kUniform, hardware.integer.latency + kUniformPenalty,
                hardware.integer.interval);
    case 's': return on(Pipe::kSpecial, hardware.special);
    case 'c': return on(Pipe::kSpecial, hardware.convert);
    case 'r': return on(Pipe::kControl, kSpecialRegisterLatency, 0);
    case 'v': return on(Pipe::kInteger, kVoteLatency, hardware.integer.interval);
    case 't': return matrix_product(node, hardware);
    case 'a': return own_action(node, hardware);
    case 'l': return on(Pipe::kMemory, 1, hardware.schedulers);
    case 'x': {
      Op op = on(Pipe::kMemory, node.work * hardware.shuffle.latency,
                 node.work * hardware.shuffle.interval);
      op.action = Action::kShuffle;
      return op;
    }
    case 'g': {
      // The description's figure includes a store's way to L2 and back.
      Op op = on(Pipe::kControl, std::max(1.0, hardware.fence_latency - hardware.l2_latency), 0);
      op.action = Action::kFence;
      return op;
    }
    default: return on(Pipe::kControl, 1, 0);
  }
}

}  // namespace

Op make_op(char kind, const Node& node, const Hardware& hardware) {
  Op op = cost_of(kind, node, hardware);
  op.statement = node.statement;
  op.is_branch = kind == 'b';
  if (op.is_branch && node.action == Action::kSlowPath) op.action = node.action;
  op.traits.rejoins = op.is_branch && node.traits.rejoins;
  op.traits.rejoins_after_loop = op.is_branch && node.traits.rejoins_after_loop;
  return op;
}

}  // namespace warpsmith::sim::ptx::timing
