// The vendors' libraries have no plans, so each call looks its own up.
#pragma once

#include <mutex>
#include <string>
#include <unordered_map>

#include "warpsmith/context.hpp"

namespace warpsmith::dnn {

// The recent plans of one device. Safe to use from many threads.
class Plans {
 public:
  explicit Plans(const Context& context) : context_(context) {}

  const Context& context() const { return context_; }
  // Never searches, whatever `options` say.
  Plan find(const Operation& operation, PlanOptions options = {});
  // Plans anew. Later calls of find() see what a search has stored.
  Plan search(const Operation& operation, const PlanOptions& options);
  // As Context::solutions(), but never empty.
  std::vector<Solution> solutions(const Operation& operation);

 private:
  Context context_;
  std::mutex mutex_;
  std::unordered_map<std::string, Plan> plans_;
  std::unordered_map<std::string, std::vector<Solution>> solutions_;
};

}  // namespace warpsmith::dnn
