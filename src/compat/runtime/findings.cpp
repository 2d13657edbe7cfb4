#include "compat/runtime/findings.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <set>
#include <utility>

#include "compat/runtime/allocations.hpp"
#include "compat/runtime/annotations.hpp"
#include "compat/runtime/call.hpp"
#include "compat/runtime/call_stack.hpp"
#include "core/error.hpp"
#include "sim/core/device_printf.hpp"
#include "sim/journal.hpp"
#include "sim/submission.hpp"
#include "sim/suppressions.hpp"

namespace warpsmith::runtime {
namespace {

using sim::Defect;

struct Shown {
  sim::Report report;
  std::uint64_t repeats = 0;
  bool is_hidden = false;
};

struct Findings {
  // As the simulator gave them, and at the same index as shown: naming host lines is slow, so
  // repeats are recognised first.
  std::vector<sim::Report> raw;
  std::vector<Shown> shown;
  std::set<std::string> texts;
  bool is_incomplete = false;

  Status fault = Status::kSuccess;
  bool fault_lasts = false;
  bool fault_was_told = false;
};

void show(const std::string& text) {
  sim::flush_device_output();
  std::fflush(stdout);
  std::fputs(text.c_str(), stderr);
}

bool show_once(const std::string& text) {
  const bool is_new = lasting<Findings>().texts.insert(text).second;
  if (is_new) show(text);
  return is_new;
}

// The frames of a launch begin with nvcc's host function, which has the kernel's name.
std::vector<sim::SourceLine> caller_of(const std::string& kernel) {
  std::vector<sim::SourceLine> frames = user_frames(current_stack());
  const auto name = [](const std::string& function) {
    const std::string head = function.substr(0, function.find_first_of("<("));
    return head.substr(head.find_last_of(" :") + 1);
  };
  while (frames.size() > 1 && name(frames.front().function) == name(kernel)) {
    frames.erase(frames.begin());
  }
  return frames;
}

sim::Report with_host_lines(sim::Report report) {
  if (const char* call = sim::stand_in_call()) {
    report.sites.push_back({.action = fmt::format("in Warpsmith's stand-in for {}, called", call),
                            .source = user_frames(current_stack())});
  } else if (current_call() != nullptr) {
    const auto device = std::ranges::find_if(report.sites, &sim::Site::is_instruction);
    const bool is_launch =
        device != report.sites.end() &&
        std::string_view(current_call()).find("Launch") != std::string_view::npos;
    report.sites.push_back(
        {.action = is_launch ? "launched" : fmt::format("in a call of {}", current_call()),
         .source = is_launch ? caller_of(device->kernel) : user_frames(current_stack())});
  }
  if (report.buffer) {
    const std::uint64_t start = report.buffer->address;
    if (const std::string* name = annotations().name_at(start, start + report.buffer->offset)) {
      report.buffer->label += fmt::format(" named '{}'", *name);
    }
    report.buffer->origin = describe_stack(report.buffer->origin);
    if (const std::string stack = where_freed(report.buffer->address); !stack.empty()) {
      report.sites.push_back({.action = "freed", .source = user_frames(stack)});
    }
  }
  return report;
}

// The index of the earlier report that `report` repeats and is now counted in, if there is one.
std::optional<std::size_t> merge(Findings& findings, sim::Report report) {
  if (sim::merge_report(findings.raw, std::move(report))) return std::nullopt;
  std::size_t index = 0;
  while (findings.raw[index].count == findings.shown[index].report.count) ++index;
  return index;
}

Status status_of(Defect defect) {
  switch (defect) {
    case Defect::kMisaligned: return Status::kMisalignedAddress;
    case Defect::kDeadlock: return Status::kLaunchTimeout;
    case Defect::kIllegalInstruction: return Status::kIllegalInstruction;
    case Defect::kTrap: return Status::kLaunchFailure;
    case Defect::kAssertion: return Status::kAssert;
    default: return Status::kIllegalAddress;
  }
}

}  // namespace

void report(std::vector<sim::Report> reports) {
  auto& findings = lasting<Findings>();
  for (sim::Report& found : reports) {
    if (const auto index = merge(findings, std::move(found))) {
      Shown& shown = findings.shown[*index];
      shown.report.count = findings.raw[*index].count;
      // Often enough that a crash loses at most half of the count.
      if (!shown.is_hidden && std::has_single_bit(++shown.repeats))
        sim::journal_report(*index, shown.report);
      continue;
    }
    Shown& shown = findings.shown.emplace_back(Shown{with_host_lines(findings.raw.back())});
    shown.is_hidden = sim::is_suppressed(shown.report);
    if (shown.is_hidden) {
      sim::journal(sim::Record::kSuppression);
      continue;
    }
    show(sim::to_text(shown.report));
    sim::journal_report(findings.shown.size() - 1, shown.report);
  }
}

void report_repeats() {
  const auto& all_shown = lasting<Findings>().shown;
  for (std::size_t index = 0; index < all_shown.size(); ++index) {
    const auto& [report, repeats, is_hidden] = all_shown[index];
    if (repeats == 0) continue;
    sim::journal_report(index, report);
    show(fmt::format("note: {} times in all: {}: {}\n", report.count, name_of(report.defect),
                     report.message));
  }
}

void report_bad_call(const std::string& reason) {
  // It may only follow from what the simulator could not do.
  if (lasting<Findings>().is_incomplete) return warn_of_call(reason);
  report({{.defect = Defect::kBadCall, .message = fmt::format("{}: {}", current_call(), reason)}});
}

void note(const std::string& remark) { show_once(fmt::format("warpsmith: note: {}\n", remark)); }

void warn_of_call(const std::string& reason) {
  warn(fmt::format("{}: {}", current_call(), reason));
}

void warn(const std::string& message) {
  if (show_once(fmt::format("warpsmith: warning: {}\n", message))) sim::journal_warning(message);
}

void refuse(const std::string& reason) {
  lasting<Findings>().is_incomplete = true;
  if (show_once(fmt::format("warpsmith: error: {}\n", reason))) sim::journal_refusal(reason);
}

void give_up(const std::string& reason) {
  lasting<Findings>().is_incomplete = true;
  if (show_once(fmt::format("warpsmith: error: {}\n", reason))) {
    sim::journal(sim::Record::kExhaustion, reason);
  }
}

void record_faults(const std::vector<sim::Report>& reports) {
  auto& findings = lasting<Findings>();
  for (const sim::Report& report : reports) {
    if (!report.is_fault() || findings.fault_lasts) continue;
    // On a GPU it would stay inside the framework's pool, and the program would go on.
    if (report.defect == Defect::kOutOfBounds && report.buffer &&
        is_in_framework(report.buffer->origin))
      continue;
    const Status status = status_of(report.defect);
    findings.fault_lasts =
        status != Status::kIllegalAddress && status != Status::kMisalignedAddress;
    if (findings.fault_lasts || findings.fault == Status::kSuccess) findings.fault = status;
  }
}

void finish_waiting() {
  sim::flush_device_output();
  auto& findings = lasting<Findings>();
  const Status fault = findings.fault;
  if (fault == Status::kSuccess) return;
  findings.fault_was_told = findings.fault_lasts;
  if (!findings.fault_lasts) findings.fault = Status::kSuccess;
  throw Failure{.status = fault, .is_explained = true};
}

bool is_device_stopped() {
  const auto& findings = lasting<Findings>();
  if (findings.fault_was_told) throw Failure{.status = findings.fault, .is_explained = true};
  return findings.fault_lasts;
}

void clear_faults() {
  auto& findings = lasting<Findings>();
  findings.fault = Status::kSuccess;
  findings.fault_lasts = findings.fault_was_told = false;
}

}  // namespace warpsmith::runtime
