#include "sim/statistics/timed_launch.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "sim/core/report.hpp"

namespace warpsmith::sim {
namespace {

using Json = nlohmann::ordered_json;
using timing::LaunchTiming;

// Each member is named once, for `io` to either write or read.
template <class Io>
void members(const Io& io, timing::CacheCounts& counts) {
  io("hits", counts.hits);
  io("pending_hits", counts.pending_hits);
  io("misses", counts.misses);
  io("sector_misses", counts.sector_misses);
}

template <class Io>
void members(const Io& io, timing::LineStalls& line) {
  io("file", line.file);
  io("line", line.line);
  io("ptx_line", line.ptx_line);
  io("instruction", line.instruction);
  io("issued", line.issued);
  io("stalls", line.stalls);
}

template <class Io>
void members(const Io& io, TimedLaunch& launch) {
  LaunchTiming& timing = launch.timing;
  io("kernel", launch.kernel);
  io("stands_in_for", launch.stand_in);
  io("simulated_gpu", launch.gpu);
  io("process", launch.process);
  io("launch", launch.launch);
  io("grid", launch.grid);
  io("block", launch.block);
  io("cycles", timing.cycles);
  io("simulated_start_seconds", timing.start_seconds);
  io("simulated_seconds", timing.seconds);
  io("bound", timing.bound);
  io("blocks", timing.blocks);
  io("timed_blocks", timing.timed_blocks);
  io("thread_instructions", timing.thread_instructions);
  io("warp_instructions", timing.warp_instructions);
  io("machine_instructions", timing.machine_instructions);
  io("registers", timing.registers);
  io("blocks_per_sm", timing.blocks_per_sm);
  io("occupancy_limit", timing.occupancy_limit);
  io("occupancy", timing.occupancy);
  io("loads", timing.loads);
  io("stores", timing.stores);
  io("shared_accesses", timing.shared_accesses);
  io("bank_conflicts", timing.bank_conflicts);
  io("l1_reads", timing.l1_reads);
  io("l1_writes", timing.l1_writes);
  io("l2_reads", timing.l2_reads);
  io("l2_writes", timing.l2_writes);
  io("dram_reads", timing.dram_reads);
  io("dram_writes", timing.dram_writes);
  io("utilization", timing.utilization);
  io("stalls", timing.stalls);
  io("lines", timing.lines);
}

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_same_v<T, std::string>;

// The names of an array of stalls, or of units.
template <class T>
constexpr const std::string_view* kNames =
    std::is_integral_v<T> ? timing::kStallNames.data() : timing::kBoundNames.data();

struct Writer {
  Json* object;

  void operator()(std::string_view key, auto& value) const {
    (*object)[std::string(key)] = of(value);
  }

  static Json of(Scalar auto& value) { return value; }
  static Json of(std::string_view& text) { return std::string(text); }
  static Json of(Dim3& size) { return {size.x, size.y, size.z}; }
  static Json of(timing::Bound& bound) {
    return std::string(timing::kBoundNames.at(static_cast<std::size_t>(bound)));
  }
  template <class T, std::size_t kCount>
  static Json of(std::array<T, kCount>& values) {
    Json json;
    for (std::size_t i = 0; i < kCount; ++i) Writer{&json}(kNames<T>[i], values[i]);
    return json;
  }
  static Json of(std::vector<timing::LineStalls>& lines) {
    Json json = Json::array();
    for (timing::LineStalls& line : lines) json.push_back(of(line));
    return json;
  }
  static Json of(auto& record) {
    Json json;
    members(Writer{&json}, record);
    return json;
  }
};

struct Reader {
  const Json* object;

  void operator()(std::string_view key, auto& value) const {
    read(object->at(std::string(key)), value);
  }

  static void read(const Json& json, Scalar auto& value) { json.get_to(value); }
  static void read(const Json& json, std::string_view& limit) {
    for (const char* known : {"threads", "blocks", "registers", "shared memory"}) {
      if (json == known) limit = known;
    }
  }
  static void read(const Json& json, Dim3& size) { size = {json.at(0), json.at(1), json.at(2)}; }
  static void read(const Json& json, timing::Bound& bound) {
    const auto* found = std::ranges::find(timing::kBoundNames, json.get<std::string>());
    if (found == timing::kBoundNames.end()) throw bad_input("a launch's bound is unknown");
    bound = static_cast<timing::Bound>(found - timing::kBoundNames.begin());
  }
  template <class T, std::size_t kCount>
  static void read(const Json& json, std::array<T, kCount>& values) {
    for (std::size_t i = 0; i < kCount; ++i) Reader{&json}(kNames<T>[i], values[i]);
  }
  static void read(const Json& json, std::vector<timing::LineStalls>& lines) {
    for (const Json& line : json) read(line, lines.emplace_back());
  }
  static void read(const Json& json, auto& record) { members(Reader{&json}, record); }
};

// A parameter list is the last balanced pair of brackets: "(anonymous namespace)" may come before.
std::string without_parameters(std::string name) {
  int depth = 0;
  for (std::size_t at = name.size(); name.ends_with(')') && at-- > 0;) {
    depth += static_cast<int>(name[at] == ')') - static_cast<int>(name[at] == '(');
    if (depth > 0) continue;
    name.resize(at);
    break;
  }
  return name.starts_with("void ") ? name.substr(5) : name;
}

}  // namespace

std::string TimedLaunch::title() const {
  const std::string name = without_parameters(demangle(kernel));
  return stand_in.empty() ? name : fmt::format("{} [Warpsmith's kernel for {}]", name, stand_in);
}

std::string to_json(const TimedLaunch& launch, bool with_spans) {
  Json json{{"name", launch.title()}};
  members(Writer{&json}, const_cast<TimedLaunch&>(launch));
  json["ipc"] = launch.timing.ipc();
  json["sampled"] = launch.timing.sampled();
  if (with_spans) {
    Json& spans = json["spans"] = Json::array();
    for (const auto& [block, sm, slot, start, end] : launch.timing.block_spans) {
      spans.push_back({block, sm, slot, start, end});
    }
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string to_json(std::span<const TimedLaunch> launches) {
  std::string text = "[";
  for (const TimedLaunch& launch : launches) text += (text.size() > 1 ? "," : "") + to_json(launch);
  return text + ']';
}

TimedLaunch parse_timed_launch(std::string_view json) {
  try {
    const Json object = Json::parse(json);
    TimedLaunch launch;
    members(Reader{&object}, launch);
    for (const Json& span : object.value("spans", Json::array())) {
      launch.timing.block_spans.push_back(
          {span.at(0), span.at(1), span.at(2), span.at(3), span.at(4)});
    }
    return launch;
  } catch (const Json::exception& error) {
    throw bad_input("a launch's timing cannot be read: {}", error.what());
  }
}

}  // namespace warpsmith::sim
