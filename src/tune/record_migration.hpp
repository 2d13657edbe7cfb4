// Problems whose canonical line has changed since a release stored records of them. A former line
// is never a canonical line of today, so a record means the same whichever release wrote it.
#pragma once

#include <optional>
#include <string>

namespace warpsmith {

// Today's line for one that a record holds.
std::string migrated_problem(std::string stored);

// The line under which an earlier release stored this problem, if it is another.
std::optional<std::string> former_problem(const std::string& problem);

}  // namespace warpsmith
