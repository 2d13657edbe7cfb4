// A record's text.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "tune/config.hpp"
#include "tune/database.hpp"
#include "tune/record_migration.hpp"

namespace warpsmith {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kMaxEntries = 1000;
constexpr std::size_t kMaxConfigBytes = 4096;

const Json& member(const Json& object, const char* name, bool (Json::*has_kind)() const noexcept,
                   const char* kind) {
  const auto found = object.find(name);
  if (found == object.end() || !((*found).*has_kind)()) {
    throw bad_input(
        "\"{}\" is {}; it must be {}", name,
        found == object.end() ? "missing" : fmt::format("of type {}", found->type_name()), kind);
  }
  return *found;
}

std::string text_member(const Json& object, const char* name, bool may_be_empty = false) {
  auto text = member(object, name, &Json::is_string, "a string").get<std::string>();
  if (text.empty() && !may_be_empty) throw bad_input("\"{}\" is empty; it must not be", name);
  return text;
}

double real_member(const Json& object, const char* name) {
  const auto value = member(object, name, &Json::is_number, "a number").get<double>();
  if (value < 0) throw bad_input("\"{}\" is {}; it must not be negative", name, value);
  return value;
}

std::int64_t count_member(const Json& object, const char* name) {
  const Json& value = member(object, name, &Json::is_number_unsigned, "a whole number from 0");
  if (value.get<std::int64_t>() < 0) throw bad_input("\"{}\" does not fit in 63 bits", name);
  return value.get<std::int64_t>();
}

const Json& list_member(const Json& object, const char* name) {
  const Json& list = member(object, name, &Json::is_array, "a list");
  if (list.size() > kMaxEntries) {
    throw bad_input("\"{}\" has {} items; the limit is {}", name, list.size(), kMaxEntries);
  }
  return list;
}

std::vector<std::string> names_member(const Json& object, const char* name) {
  std::vector<std::string> names;
  for (const Json& item : list_member(object, name)) {
    if (!item.is_string()) throw bad_input("\"{}\" must hold only strings", name);
    names.push_back(item.get<std::string>());
  }
  return names;
}

Entry parse_entry(const Json& object) {
  Entry entry{.solver = text_member(object, "solver"),
              .config = text_member(object, "config", true),
              .time_us = real_member(object, "time_us"),
              .workspace_bytes = count_member(object, "workspace_bytes")};
  const Json& verified = member(object, "verified", &Json::is_object, "an object");
  entry.trials = names_member(verified, "trials");
  entry.error = real_member(verified, "error");
  entry.fingerprint = text_member(object, "fingerprint");
  if (entry.config.size() > kMaxConfigBytes) {
    throw bad_input("a config has {} bytes; the limit is {}", entry.config.size(), kMaxConfigBytes);
  }
  Config::parse(entry.config);
  return entry;
}

std::string format_names(std::vector<std::string> names) {
  for (std::string& name : names) name = json_string(name);
  return '[' + join(names, ",") + ']';
}

}  // namespace

std::string device_key(const DeviceInfo& device) {
  // One GPU has other solvers and other times through OpenCL than through its own driver.
  const char* kind = device.simulated()                   ? "simulated "
                     : device.backend == Backend::kOpenCl ? "OpenCL "
                                                          : "";
  return fmt::format("{}{}, {} SMs", kind, device.model, device.sm_count);
}

std::string record_prefix(const std::string& device, const std::string& problem) {
  return fmt::format(R"({{"device":{},"problem":{},)", json_string(device), json_string(problem));
}

std::string format_record(const Record& record) {
  std::vector<std::string> entries;
  entries.reserve(record.entries.size());
  for (const Entry& entry : record.entries) {
    entries.push_back(fmt::format(R"({{"solver":{},"config":{},"time_us":{},"workspace_bytes":{},)"
                                  R"("verified":{{"trials":{},"error":{}}},"fingerprint":{}}})",
                                  json_string(entry.solver), json_string(entry.config),
                                  entry.time_us, entry.workspace_bytes, format_names(entry.trials),
                                  entry.error, json_string(entry.fingerprint)));
  }
  std::string line =
      fmt::format(R"({}"format":{},"solvers":[{}])", record_prefix(record.device, record.problem),
                  kRecordFormat, join(entries, ","));
  if (!record.rejected.empty()) line += R"(,"rejected":)" + format_names(record.rejected);
  if (!record.outpaced.empty()) line += R"(,"outpaced":)" + format_names(record.outpaced);
  return line + '}';
}

std::optional<Record> parse_record(std::string_view line) {
  if (std::ssize(line) > kMaxRecordBytes) {
    throw bad_input("the record has {} bytes; the limit is {}", line.size(), kMaxRecordBytes);
  }
  const Json object = Json::parse(line, nullptr, false);
  if (!object.is_object()) throw bad_input("'{:.40}' is not a whole JSON object", line);
  const std::int64_t format = count_member(object, "format");
  if (format > kRecordFormat) return std::nullopt;
  if (format < 1) throw bad_input("\"format\" is {}; it must be at least 1", format);

  Record record{.device = text_member(object, "device"),
                .problem = migrated_problem(text_member(object, "problem"))};
  for (const Json& item : list_member(object, "solvers")) {
    Entry entry = parse_entry(item);
    if (record.entry_of(entry.solver) != nullptr) {
      throw bad_input("solver {:.64} has a duplicate entry; it must have one", entry.solver);
    }
    record.entries.push_back(std::move(entry));
  }
  if (object.contains("rejected")) record.rejected = names_member(object, "rejected");
  if (object.contains("outpaced")) record.outpaced = names_member(object, "outpaced");
  record.normalize();
  return record;
}

std::pair<std::string, std::string> key_of_line(std::string_view line) {
  const Json object = Json::parse(line, nullptr, false);
  const auto text_of = [&](const char* name) {
    const auto found = object.find(name);
    return found != object.end() && found->is_string() ? found->get<std::string>() : "";
  };
  return {text_of("device"), text_of("problem")};
}

const Entry* Record::entry_of(std::string_view solver) const {
  const auto found = std::ranges::find(entries, solver, &Entry::solver);
  return found == entries.end() ? nullptr : &*found;
}

void Record::normalize() {
  std::ranges::sort(entries, [](const Entry& a, const Entry& b) {
    return std::tie(a.time_us, a.solver) < std::tie(b.time_us, b.solver);
  });
  const std::vector<std::string> were_rejected = std::exchange(rejected, {});
  const std::vector<std::string> were_outpaced = std::exchange(outpaced, {});
  for (const std::string& solver : were_rejected) {
    if (!mentions(solver)) rejected.push_back(solver);
  }
  for (const std::string& solver : were_outpaced) {
    if (!mentions(solver)) outpaced.push_back(solver);
  }
  std::ranges::sort(rejected);
  std::ranges::sort(outpaced);
}

bool Record::mentions(std::string_view solver) const {
  return entry_of(solver) != nullptr || std::ranges::count(rejected, solver) > 0 ||
         std::ranges::count(outpaced, solver) > 0;
}

std::vector<RecordLine> parse_record_lines(std::string_view text, const std::string& file) {
  std::vector<RecordLine> lines;
  for (std::int64_t number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    const std::string_view content = record_text(text.substr(0, end));
    text.remove_prefix(end);
    if (content.empty()) continue;
    RecordLine& line = lines.emplace_back(RecordLine{file, number, std::string(content)});
    try {
      line.record = parse_record(content);
    } catch (const Error& error) {
      line.complaint = error.what();
    }
  }
  return lines;
}

std::string_view record_text(std::string_view line) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  return trim(line.starts_with(kByteOrderMark) ? line.substr(kByteOrderMark.size()) : line);
}

}  // namespace warpsmith
