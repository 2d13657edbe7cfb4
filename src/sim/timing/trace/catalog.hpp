// The code of one launch: numbers its stretches over all functions, and holds their statistics.
#pragma once

#include <array>
#include <deque>
#include <vector>

#include "sim/timing/listing.hpp"

namespace warpsmith::sim::timing {

// Lasts from launch to launch.
class CodeCache {
 public:
  using Compiler = Listing (*)(const Code&, const Hardware&);
  CodeCache(const Hardware& hardware, Compiler compile);

  // Compiles it once.
  Listing& listing_of(const Code& code) const;
  // Notes that it runs. Returns whether the SMs still hold it from an earlier launch.
  bool fetch(Listing& listing);

 private:
  const Hardware& hardware_;
  Compiler compile_;
  u64 serial_;
  u64 fetched_ = 0;  // Instructions.
};

struct StatementStalls {
  std::array<double, kStallNames.size()> cycles{};
  u64 issued = 0;
};

class Catalog {
 public:
  struct Function {
    const Code* code;
    const Listing* listing;
    u32 first_stretch;
    std::vector<StatementStalls> statements;
  };
  struct Entry {
    const Stretch* stretch;
    StatementStalls* statements;
    bool is_cached;
  };

  explicit Catalog(CodeCache& cache) : cache_(cache) {}

  const Function& function_of(const Code& code);
  const std::deque<Function>& functions() const { return functions_; }
  const std::vector<Entry>& stretches() const { return stretches_; }

 private:
  CodeCache& cache_;
  std::deque<Function> functions_;
  std::vector<Entry> stretches_;
};

}  // namespace warpsmith::sim::timing
