// From a record back to its problem, and so to the standing of its entries.
#pragma once

#include <memory>
#include <string>

#include "tune/standing.hpp"

namespace warpsmith::cli {

// Throws kBadInput if the record's line is not one problem's canonical text.
std::shared_ptr<const Problem> problem_of(const Record& record);

// Judges the records of the device of this name, which it opens only when asked.
CurrencyOf currency_on(const std::string& device_name = {});

}  // namespace warpsmith::cli
