#include "cli/db/staleness.hpp"

#include "core/error.hpp"
#include "ops/operations.hpp"

namespace warpsmith::cli {

std::shared_ptr<const Problem> problem_of(const Record& record) {
  const Problems problems = parse_problems(record.problem);
  if (problems.size() == 1 && problems[0]->text() == record.problem) return problems[0];
  throw bad_input("no lookup will find it, since its canonical line is '{}'", problems[0]->text());
}

CurrencyOf currency_on(const std::string& device_name) {
  return [device_name](const Record& record, const Entry& entry) {
    try {
      Device& device = open_device(device_name);
      if (record.device != device_key(device.info())) return Currency::kUnknown;
      return currency_of(device, *problem_of(record), entry);
    } catch (const Error&) {
      // Databases can be joined on a machine with no compiler, and may hold unknown problems.
      return Currency::kUnknown;
    }
  };
}

}  // namespace warpsmith::cli
