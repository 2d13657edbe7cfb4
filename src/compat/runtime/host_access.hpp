#pragma once

namespace warpsmith::runtime {

// From now on, host code that touches memory which sim::HostGuard has closed gets a report with
// its line, and goes on. Any other fault goes to the handler that was there before.
void watch_host_accesses();

}  // namespace warpsmith::runtime
