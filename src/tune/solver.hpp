// The solver contract. A solver is stateless, and sees a device only through its DeviceInfo.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "device/device_info.hpp"
#include "tune/config.hpp"
#include "tune/problem.hpp"
#include "tune/recipe.hpp"

namespace warpsmith {

// The first five are MIOpen's algorithm families, with its numbers.
enum class Family {
  kGemm = 0,
  kDirect = 1,
  kFft = 2,
  kWinograd = 3,
  kImplicitGemm = 5,
  kOther = 9
};

// The name and the id are stored in databases and scripts: neither may change or be used again.
struct SolverIdentity {
  std::string_view name;
  int id;  // From 1000 up, clear of MIOpen's.
  Family family;
};

// Why a solver does not take a problem, naming the value and the rule; empty if it does.
using Refusal = std::optional<std::string>;

class Solver {
 public:
  virtual ~Solver() = default;

  virtual SolverIdentity identity() const = 0;
  virtual Refusal refusal(const Problem& problem, const DeviceInfo& device) const = 0;
  // For a problem that it takes, the configs that are worth timing: at least one.
  virtual std::vector<Config> configs(const Problem& problem, const DeviceInfo& device) const = 0;
  // Whether `config`, whose fields may be any at all, is right for a problem that it takes. Every
  // listed one is. No cost model has a say, so a record outlives a refit that unlists its config.
  virtual bool accepts(const Problem& problem, const DeviceInfo& device,
                       const Config& config) const {
    return std::ranges::count(configs(problem, device), config) > 0;
  }
  // These two take only a config that it accepts for this problem and device.
  virtual double estimate_us(const Problem& problem, const DeviceInfo& device,
                             const Config& config) const = 0;
  virtual Recipe recipe(const Problem& problem, const DeviceInfo& device,
                        const Config& config) const = 0;
};

// The base of one operation's solvers, which see its own problem type.
template <class P>
class SolverOf : public Solver {
 public:
  virtual Refusal refuse(const P& problem, const DeviceInfo& device) const = 0;
  virtual std::vector<Config> list_configs(const P& problem, const DeviceInfo& device) const = 0;
  virtual bool accept(const P& problem, const DeviceInfo& device, const Config& config) const {
    return Solver::accepts(problem, device, config);
  }
  virtual double estimate(const P& problem, const DeviceInfo& device,
                          const Config& config) const = 0;
  virtual Recipe build(const P& problem, const DeviceInfo& device, const Config& config) const = 0;

  Refusal refusal(const Problem& problem, const DeviceInfo& device) const final {
    return refuse(own(problem), device);
  }
  std::vector<Config> configs(const Problem& problem, const DeviceInfo& device) const final {
    return list_configs(own(problem), device);
  }
  bool accepts(const Problem& problem, const DeviceInfo& device, const Config& config) const final {
    return accept(own(problem), device, config);
  }
  double estimate_us(const Problem& problem, const DeviceInfo& device,
                     const Config& config) const final {
    return estimate(own(problem), device, config);
  }
  Recipe recipe(const Problem& problem, const DeviceInfo& device,
                const Config& config) const final {
    return build(own(problem), device, config);
  }

 private:
  static const P& own(const Problem& problem) { return dynamic_cast<const P&>(problem); }
};

}  // namespace warpsmith
