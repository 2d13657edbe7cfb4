// What a program has said that its kernels may do with its memory. A GPU would allow the rest, so
// an access that is not permitted is reported and still made.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sim/core/observer.hpp"
#include "sim/core/report.hpp"

namespace warpsmith::sim {

struct Restriction {
  u64 begin = 0;
  u64 end = 0;
  u32 permitted = 0;   // A bit for each AccessKind.
  std::string reason;  // Such as "in no region of its pool".
};

// Sorted and disjoint. They may change only between launches.
void set_restrictions(std::vector<Restriction> restrictions);
bool has_restrictions();
std::unique_ptr<Observer> make_permission_check();
// What the checks have found since the last call. A launch's own reports would fail the kernel.
std::vector<Report> take_violations();

}  // namespace warpsmith::sim
