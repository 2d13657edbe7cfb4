// Writes to the journal of `warpsmith sim`. In any other process these do nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "sim/core/report.hpp"
#include "sim/journal_format.hpp"

namespace warpsmith::sim {

void journal_launch(std::uint64_t thread_instructions);
void journal_timing(std::string_view json);
// Writing a report again under the same number brings its count up to date.
void journal_report(std::size_t number, const Report& report);
void journal_warning(std::string_view message);
void journal_refusal(std::string_view message);
void journal(Record record, std::string_view text = {});

}  // namespace warpsmith::sim
