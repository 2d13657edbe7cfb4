// Searches a list of problems in worker processes, one for each GPU. A fault ruins a process's GPU
// context and a hang never returns, so the worker is replaced and the rest go on.
#pragma once

#include <limits>
#include <memory>
#include <span>
#include <string>

#include "tune/search.hpp"
#include "warpsmith/error.hpp"

namespace warpsmith {

struct CampaignOptions {
  std::string device;
  // Unless a device is named, share the problems among the GPUs of each model.
  bool uses_every_gpu = false;
  // With no GPU, fail rather than take the simulator unasked.
  bool needs_named_simulator = false;
  SearchOptions search;
  bool stores = false;       // Each problem's winners, as soon as they are known.
  bool skips_tuned = false;  // Problems whose records are current.
  double seconds = std::numeric_limits<double>::infinity();  // For the whole list.
  double hang_seconds = 0;  // For one run of one config; 0 scales it by the estimate.
};

// A Measurement, as it crosses from a worker.
struct Row {
  std::size_t problem = 0;  // An index into the list.
  std::string solver;
  std::string config;
  double estimate_us = 0;
  Outcome outcome = Outcome::kUnchecked;
  std::optional<double> time_us;
  bool is_rough = false;
  double error = 0;
  std::int64_t workspace_bytes = 0;
  std::string detail;
};

enum class Ending {
  kSearched,
  kAlreadyTuned,
  kNoSolver,  // The options or the settings leave none.
  kFailed,
};

struct ProblemResult {
  std::size_t problem = 0;
  Ending ending = Ending::kSearched;
  ErrorKind kind = ErrorKind::kCheckFailed;  // With a message, for the last two endings.
  std::string message;
  std::string device;  // describe()
};

struct WorkerInfo {
  std::string device;      // describe()
  std::string device_key;  // device_key()
  bool simulated = false;
  std::size_t problems = 0;  // Its share of the list.
  std::size_t workers = 1;   // In the whole campaign.
};

// Called in the process, and on the thread, that runs the campaign.
class CampaignListener {
 public:
  virtual ~CampaignListener() = default;

  virtual void started(const WorkerInfo& worker) = 0;
  virtual void measured(const Row& row) = 0;
  virtual void finished(const ProblemResult& result) = 0;
  // At least ten times a second.
  virtual void tick() {}
};

// Forks, so the caller must have no other threads and must not have opened a GPU. Returns when the
// list is done or the time is up. Throws what a worker met in opening its device.
void run_campaign(std::span<const std::shared_ptr<const Problem>> problems,
                  const CampaignOptions& options, CampaignListener& listener);

}  // namespace warpsmith
