// Runs a grid's clusters. Each host thread runs one cluster at a time. Blocks that wait for others
// which are not running are handed to a single thread, which runs as many together as the GPU could
// hold, and so can tell a deadlock for certain.
#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "core/interrupt.hpp"
#include "core/parallel.hpp"
#include "sim/core/floating_point.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim {
namespace {

using Clusters = std::vector<std::unique_ptr<Cluster>>;
using Clock = std::chrono::steady_clock;

// Rounds of polling after which blocks are taken to be waiting for other blocks.
constexpr int kWaitingRounds = 32;
constexpr auto kPatienceForOtherThreads = std::chrono::milliseconds(100);
// The first clusters run on the calling thread until they have shown that more threads would pay.
constexpr u64 kWorthThreads = 20'000;

// Finds out that warps which keep running get nowhere: their whole state repeats.
class LoopWatch {
 public:
  bool is_endless(const Worker& worker, const Clusters& clusters) {
    if (worker.effects != effects_) {
      *this = {};
      effects_ = worker.effects;
      quiet_since_ = worker.warp_instructions;
    }
    if (std::exchange(loops_, worker.loops) == worker.loops) return false;
    const u64 quiet = worker.warp_instructions - quiet_since_;
    // A wait that counts its trips never repeats a state.
    if (quiet > kHopeless && polls_without_end(clusters)) return true;
    if (rounds_left_ > 0) {
      --rounds_left_;
      return hash(clusters) == remembered_;
    }
    if (quiet >= next_look_) {
      next_look_ = quiet * 4;
      rounds_left_ = kLongestPeriod;
      remembered_ = hash(clusters);
    }
    return false;
  }

 private:
  static constexpr int kLongestPeriod = 40;
  static constexpr u64 kHopeless = u64{1} << 27;

  static u64 hash(const Clusters& clusters) {
    u64 hash = 0;
    for (const auto& cluster : clusters) {
      for (const Block& block : cluster->blocks) {
        hash = hash_bytes(hash, block.storage.data(), block.storage.size() * sizeof(BankRow));
        for (const auto& warp : block.warps) hash = hash * 31 + warp->hash_state();
      }
    }
    return hash;
  }

  static bool polls_without_end(const Clusters& clusters) {
    return std::ranges::all_of(clusters, [](const auto& cluster) {
      return std::ranges::all_of(cluster->blocks, [](const Block& block) {
        return std::ranges::all_of(block.warps, &Warp::is_waiting);
      });
    });
  }

  u64 effects_ = ~u64{0};
  u64 loops_ = 0;
  u64 quiet_since_ = 0;
  u64 next_look_ = 1 << 16;
  u64 remembered_ = 0;
  int rounds_left_ = 0;
};

// Clusters that a thread has taken and not yet started.
struct Share {
  u64 next = 0;
  u64 end = 0;
};

struct Queue {
  Grid& grid;
  std::atomic<u64> next = 0;
  std::atomic<u64> finished = 0;
  std::mutex mutex;
  Clusters abandoned;
  std::vector<Share> given_back;
  u64 threads = 1;
};

class Runner {
 public:
  Runner(Queue& queue, Observer* observer, s64 thread)
      : queue_(queue), grid_(queue.grid), observer_(observer) {
    worker_.tickets = static_cast<Ticket>(thread) << 48;  // An abandoned cluster keeps its own.
  }

  void add_counts(LaunchResult& result) const {
    result.warp_instructions += worker_.warp_instructions;
    result.thread_instructions += worker_.thread_instructions;
  }

  // Until the grid is done or `enough` instructions have run.
  void run_alone(u64 enough = ~u64{0}) {
    queue_.threads = 1;
    given_back_ = std::exchange(queue_.given_back, {});
    std::ranges::sort(given_back_, std::greater(), &Share::next);
    for (auto& cluster : std::exchange(queue_.abandoned, {})) adopt(std::move(cluster));
    while (!grid_.stopped && worker_.warp_instructions < enough && (!running_.empty() || admit())) {
      while (running_.size() < grid_.clusters_in_turn && admit()) {
      }
      const Outcome outcome = run_round();
      if (outcome == Outcome::kMoving) continue;
      bool admitted = false;
      for (std::size_t more = running_.size(); more > 0 && admit(); --more) admitted = true;
      if (!admitted && outcome == Outcome::kStuck) report_deadlock();
    }
  }

  void run_beside_others() {
    u64 finished = ~u64{0};
    Clock::time_point deadline;
    while (!grid_.stopped && (!running_.empty() || admit())) {
      if (run_round() == Outcome::kMoving) continue;
      if (std::exchange(finished, queue_.finished) != queue_.finished) {
        deadline = Clock::now() + kPatienceForOtherThreads;
      } else if (Clock::now() > deadline) {
        return abandon();
      }
      std::this_thread::yield();
    }
  }

  void abandon() {
    const std::lock_guard lock(queue_.mutex);
    for (auto& cluster : std::exchange(running_, {}))
      queue_.abandoned.push_back(std::move(cluster));
    if (share_.next != share_.end) queue_.given_back.push_back(std::exchange(share_, {}));
  }

  bool has_waited() const { return running_.size() > 1; }

 private:
  enum class Outcome { kMoving, kPolling, kStuck };

  void adopt(std::unique_ptr<Cluster> cluster) {
    for (Block& block : cluster->blocks) {
      for (const auto& warp : block.warps) warp->worker = &worker_;
    }
    running_.push_back(std::move(cluster));
    ++worker_.effects;
    polling_rounds_ = 0;
  }

  // Neighbouring clusters touch neighbouring memory, so where their order cannot matter a thread
  // takes many at once: fewer as the end nears.
  bool take_share() {
    if (!given_back_.empty()) {
      share_ = given_back_.back();
      given_back_.pop_back();
      return true;
    }
    const u64 total = grid_.clusters.count();
    const u64 left = total - std::min<u64>(total, queue_.next);
    if (left == 0) return false;
    const bool takes_many = queue_.threads > 1 && grid_.program.has_independent_clusters();
    const u64 count = takes_many ? std::max<u64>(1, left / (3 * queue_.threads)) : 1;
    const u64 first = queue_.next.fetch_add(count);
    share_ = {std::min(first, total), std::min(first + count, total)};
    return first < total;
  }

  bool admit() {
    if (running_.size() >= grid_.resident_clusters) return false;
    if (share_.next == share_.end && !take_share()) return false;
    if (spare_.empty()) spare_.push_back(std::make_unique<Cluster>(grid_, observer_));
    spare_.back()->restart(share_.next++);
    adopt(std::move(spare_.back()));
    spare_.pop_back();
    Cluster& cluster = *running_.back();
    if (cluster.observer != nullptr) cluster.observer->on_start(cluster);
    return true;
  }

  // A time slice for every warp.
  Outcome run_round() {
    const u64 instructions = worker_.warp_instructions;
    const u64 effects = worker_.effects;
    const u64 polls = worker_.global_polls;
    try {
      check_interrupt();
      for (auto& cluster : running_) {
        for (Block& block : cluster->blocks) {
          for (const auto& warp : block.warps) {
            if (warp->live != 0 && !warp->asleep()) warp->run();
          }
        }
        if (cluster->finished()) retire(cluster);
      }
    } catch (const KernelStopped&) {
      grid_.stopped = true;
    } catch (...) {
      grid_.stopped = true;
      throw;
    }
    std::erase(running_, nullptr);
    if (grid_.stopped) return Outcome::kMoving;
    const bool idle = worker_.warp_instructions == instructions && worker_.effects == effects;
    if (idle || watch_.is_endless(worker_, running_)) return Outcome::kStuck;
    polling_rounds_ += worker_.global_polls != polls;
    if (polling_rounds_ < kWaitingRounds) return Outcome::kMoving;
    polling_rounds_ = 0;
    return Outcome::kPolling;
  }

  void retire(std::unique_ptr<Cluster>& cluster) {
    if (cluster->observer != nullptr) cluster->observer->on_finish(*cluster);
    spare_.push_back(std::move(cluster));
    ++queue_.finished;
    polling_rounds_ = 0;
  }

  void report_deadlock() {
    std::vector<const Cluster*> stuck;
    stuck.reserve(running_.size());
    for (const auto& cluster : running_) stuck.push_back(cluster.get());
    const u64 unstarted = grid_.clusters.count() - queue_.finished - running_.size();
    grid_.report(describe_deadlock(stuck, unstarted * grid_.cluster_size.count()));
    grid_.stopped = true;
  }

  Queue& queue_;
  Grid& grid_;
  Observer* observer_;
  Share share_;
  std::vector<Share> given_back_;  // The lowest last.
  Worker worker_;
  Clusters running_;
  Clusters spare_;
  LoopWatch watch_;
  int polling_rounds_ = 0;
};

}  // namespace

int most_threads(const Grid& grid) {
  if (grid.observer != nullptr && !grid.observer_for_thread) return 1;
  const int wanted =
      grid.options.host_threads > 0 ? grid.options.host_threads : host_thread_count();
  return static_cast<int>(
      std::min({u64{1} * wanted, grid.clusters.count(), grid.resident_clusters}));
}

void run_grid(Grid& grid, LaunchResult& result) {
  const DefaultFloatingPoint floating_point;
  Queue queue{grid};
  Runner first(queue, grid.observer, 0);
  const int threads = most_threads(grid);
  const bool is_observed = grid.observer != nullptr;
  if (threads > 1) {
    first.run_alone(kWorthThreads);
    // On one thread, the reports of a faulty kernel are the same every time.
    const bool is_faulty = is_observed && grid.has_reports();
    const u64 left = grid.clusters.count() - std::min<u64>(queue.next, grid.clusters.count());
    if (!grid.stopped && !is_faulty && !first.has_waited() && left > 0) {
      queue.threads = std::min<u64>(threads, left + 1);
      const auto work = [&](s64 thread) {
        if (thread == 0) return first.run_beside_others();
        Runner runner(queue, is_observed ? grid.observer_for_thread() : nullptr, thread);
        runner.run_beside_others();
        const std::lock_guard lock(queue.mutex);
        runner.add_counts(result);
      };
      parallel_for(static_cast<s64>(queue.threads), work, threads);
    }
  }
  first.run_alone();
  first.add_counts(result);
}

}  // namespace warpsmith::sim
