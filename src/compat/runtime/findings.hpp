// What the runtime tells the user, on standard error and in the journal of `warpsmith sim`, and
// what it tells the program of a kernel's fault.
#pragma once

#include <string>
#include <vector>

#include "compat/runtime/types.hpp"
#include "sim/core/report.hpp"

namespace warpsmith::runtime {

// Shows those not seen before, with the program's own lines. The others are only counted.
void report(std::vector<sim::Report> reports);
// At exit: the final count of each report that came again after it was shown.
void report_repeats();

// The current call has failed by the program's fault, and its work is not done.
void report_bad_call(const std::string& reason);

// These show each text once. After the last two the run is no evidence that the program works:
// the simulator lacks something, or else the host does.
void note(const std::string& remark);
void warn(const std::string& message);
void warn_of_call(const std::string& reason);
void refuse(const std::string& reason);
void give_up(const std::string& reason);

// A kernel's fault reaches the program when it next waits for the device. A bad access does so
// once, and the run goes on to find more. What ended a kernel lasts until the device is reset.
void record_faults(const std::vector<sim::Report>& reports);
// Ends a wait of the host: prints what kernels have printed, and throws a pending fault.
void finish_waiting();
// Whether a lasting fault has stopped the device. Throws it if the program has been told.
bool is_device_stopped();
void clear_faults();

}  // namespace warpsmith::runtime
