#include "compat/runtime/streams.hpp"

#include <algorithm>
#include <exception>
#include <set>
#include <utility>

#include "compat/runtime/call.hpp"
#include "compat/runtime/child_work.hpp"
#include "compat/runtime/findings.hpp"
#include "compat/runtime/graph.hpp"
#include "core/error.hpp"
#include "sim/core/host_guard.hpp"

namespace warpsmith::runtime {
namespace {

constexpr sim::StreamId kLegacyId = 0;

struct LegacyStream : WorkStream {
  // The ends of destroyed blocking streams, which its next work still follows.
  std::vector<sim::Mark> retired;
};

[[noreturn]] void spoil(Capture& capture, Status status, const char* reason) {
  capture.status = CaptureStatus::kInvalidated;
  throw Failure{status, reason};
}

// Orders the stream's next work by the rules of the legacy stream.
void enter(const WorkStream& stream) {
  sim::Machine& machine = sim::machine();
  if (stream.is_blocking()) machine.wait(stream.id(), machine.record(kLegacyId));
  if (stream.id() != kLegacyId) return;
  for (const auto& [handle, other] : all<WorkStream>()) {
    if (!other->is_blocking()) continue;
    if (other->point.is_active()) {
      spoil(*other->point.capture, Status::kStreamCaptureImplicit,
            "the legacy stream is used while a blocking stream is being captured");
    }
    machine.wait(kLegacyId, machine.record(other->id()));
  }
  for (const sim::Mark& mark : std::exchange(lasting<LegacyStream>().retired, {})) {
    machine.wait(kLegacyId, mark);
  }
}

void require_unspoilt(const CapturePoint& point) {
  require(point.capture->status == CaptureStatus::kActive, Status::kStreamCaptureInvalidated);
}

// Whether everything captured leads to `ends`.
bool is_joined(const Capture& capture, std::vector<Handle> ends) {
  std::set<Handle> reached;
  while (!ends.empty()) {
    const Handle node = ends.back();
    ends.pop_back();
    if (!reached.insert(node).second) continue;
    const std::vector<Handle>& before = capture.graph->node(node).dependencies;
    ends.insert(ends.end(), before.begin(), before.end());
  }
  return std::ranges::all_of(all<WorkStream>(), [&](const auto& entry) {
    const CapturePoint& point = entry.second->point;
    return point.capture.get() != &capture ||
           std::ranges::all_of(point.nodes, [&](Handle node) { return reached.contains(node); });
  });
}

thread_local sim::StreamId stand_in_stream = 0;

class StandInScope {
 public:
  StandInScope(const char* call, sim::StreamId stream) {
    sim::stand_in_call() = call;
    stand_in_stream = stream;
  }
  ~StandInScope() { sim::stand_in_call() = nullptr; }
};

struct Runner {
  sim::StreamId stream;

  void operator()(const KernelWork& work) const { run_with_children(work, stream); }
  void operator()(const CopyParameters& work) const { run(work, stream); }
  void operator()(const FillParameters& work) const { run(work, stream); }
  void operator()(const ChildGraph& work) const { run(*work.graph, stream); }
  void operator()(const Conditional& work) const { run(work, stream); }
  void operator()(const HostWork& work) const {
    const HostParameters host = work.parameters;
    // It runs after the stream's work, and may tell the other threads so.
    sim::host_guard().end_loans(sim::machine().record(stream));
    without_lock(work.callback ? work.callback : [host] { host.function(host.data); });
  }
  void operator()(const LibraryWork& work) const {
    std::vector<sim::Report> reports = work.task(stream);
    record_faults(reports);
    report(std::move(reports));
  }
  void operator()(const EventWait& work) const {
    sim::machine().wait(stream, all<Event>().at(work.event).mark);
  }
  void operator()(const EventRecord& work) const {
    Event& event = all<Event>().at(work.event);
    event.mark = sim::machine().record(stream);
    using Clock = std::chrono::steady_clock;
    const std::chrono::duration<double> simulated(sim::machine().simulated_seconds());
    event.time = sim::machine().timing()
                     ? Clock::time_point(std::chrono::round<Clock::duration>(simulated))
                     : Clock::now();
    event.point = {};
  }
  void operator()(const NoWork& /*work*/) const {}
  void operator()(const GraphAllocation& /*work*/) const {}
  void operator()(const GraphFree& /*work*/) const {}
};

}  // namespace

bool& null_stream_is_per_thread() {
  thread_local bool is_per_thread = false;
  return is_per_thread;
}

WorkStream& find_stream(Handle handle) {
  if (handle == Handle::kNull) {
    handle = null_stream_is_per_thread() ? Handle::kPerThreadStream : Handle::kLegacyStream;
  }
  if (handle == Handle::kLegacyStream) return lasting<LegacyStream>();
  if (handle == Handle::kPerThreadStream) {
    thread_local Handle own{};
    if (!all<WorkStream>().find(own)) own = create_stream(0, 0);
    handle = own;
  }
  const std::shared_ptr<WorkStream> stream = all<WorkStream>().find(handle);
  if (!stream)
    throw Failure{Status::kInvalidResourceHandle, "the stream is destroyed, or never was"};
  return *stream;
}

Handle create_stream(unsigned flags, int priority) {
  return all<WorkStream>().add({.flags = flags, .priority = priority})->handle;
}

void destroy_stream(Handle handle) {
  const WorkStream& stream = all<WorkStream>().at(handle);
  if (stream.is_blocking()) {
    lasting<LegacyStream>().retired.push_back(sim::machine().record(stream.id()));
  }
  if (stream.point.is_active() && stream.point.capture->origin == handle) {
    stream.point.capture->status = CaptureStatus::kNone;
  }
  all<WorkStream>().remove(handle);
}

void reset_streams() {
  sim::machine().synchronize();
  all<WorkStream>().clear();
  all<Event>().clear();
  lasting<LegacyStream>() = {};
}

void run_work(const Work& work, sim::StreamId stream) {
  if (!is_device_stopped()) std::visit(Runner{stream}, work);
}

void submit(Handle handle, Work work) {
  WorkStream& stream = find_stream(handle);
  if (CapturePoint& point = stream.point; point.is_active()) {
    require_unspoilt(point);
    if (auto* child = std::get_if<ChildGraph>(&work)) child->graph = clone(*child->graph);
    point.nodes = {point.capture->graph->add(std::move(work), point.nodes)};
    return;
  }
  enter(stream);
  run_work(work, stream.id());
}

// The library gets its reports and errors back, as it does with no runtime.
std::vector<sim::Report> submit_for_library(sim::StreamId id, const sim::Task& task) {
  if (sim::stand_in_call() != nullptr) {
    run_work(LibraryWork{task}, stand_in_stream);
    return {};
  }
  std::vector<sim::Report> reports;
  std::exception_ptr error;
  const sim::Task now = [&](sim::StreamId own) {
    try {
      reports = task(own);
    } catch (...) {
      error = std::current_exception();
    }
    return reports;
  };
  const Status status = api_call(
      [&] {
        const Handle stream{id};
        submit(stream, LibraryWork{find_stream(stream).point.is_active() ? task : now});
      },
      "the library");
  if (error) std::rethrow_exception(error);
  if (status != Status::kSuccess) {
    throw unavailable("the CUDA runtime refused the work, with error {}", static_cast<int>(status));
  }
  return reports;
}

void submit_for_stand_in(Handle stream, std::function<void(sim::StreamId)> body) {
  submit(stream, LibraryWork{[body = std::move(body), call = current_call()](sim::StreamId id) {
           const StandInScope scope(call, id);
           body(id);
           return std::vector<sim::Report>{};
         }});
}

void record_event(Handle event, Handle stream, bool is_external) {
  Event& recorded = all<Event>().at(event);
  const CapturePoint& point = find_stream(stream).point;
  if (!point.is_active() || is_external) return submit(stream, EventRecord{event});
  require_unspoilt(point);
  recorded.point = point;
}

void wait_for_event(Handle stream, Handle event, bool is_external) {
  const Event& awaited = all<Event>().at(event);
  WorkStream& waiter = find_stream(stream);
  CapturePoint& point = waiter.point;
  if (is_external || !awaited.point.is_active()) {
    if (!point.is_active() || is_external) return submit(stream, EventWait{event});
    if (!awaited.time) return;
    spoil(*point.capture, Status::kStreamCaptureIsolation,
          "a captured stream waits for an event from outside the capture");
  }
  Capture& capture = *awaited.point.capture;
  if (waiter.id() == kLegacyId) {
    spoil(capture, Status::kStreamCaptureImplicit, "the legacy stream cannot join a capture");
  }
  if (!point.is_active()) point = {awaited.point.capture};
  if (point.capture.get() != &capture) {
    spoil(capture, Status::kStreamCaptureMerge, "the stream is already part of another capture");
  }
  for (const Handle node : awaited.point.nodes) {
    if (std::ranges::find(point.nodes, node) == point.nodes.end()) point.nodes.push_back(node);
  }
}

void synchronize_stream(Handle handle) {
  const WorkStream& stream = find_stream(handle);
  if (stream.point.is_active()) {
    spoil(*stream.point.capture, Status::kStreamCaptureUnsupported,
          "the host cannot wait for a stream that is being captured");
  }
  if (stream.id() == kLegacyId) enter(stream);
  sim::machine().synchronize(sim::machine().record(stream.id()));
  finish_waiting();
}

void synchronize_event(Handle handle) {
  const Event& event = all<Event>().at(handle);
  if (event.point.is_active()) {
    spoil(*event.point.capture, Status::kCapturedEvent,
          "the host cannot wait for an event that was recorded in a capture");
  }
  sim::machine().synchronize(event.mark);
  finish_waiting();
}

void synchronize_device() {
  for (const auto& [handle, stream] : all<WorkStream>()) {
    if (!stream->point.is_active()) continue;
    spoil(*stream->point.capture, Status::kStreamCaptureUnsupported,
          "the host cannot wait for the device while a stream is being captured");
  }
  sim::machine().synchronize();
  lasting<LegacyStream>().retired.clear();
  finish_waiting();
}

void begin_capture(Handle handle, CaptureMode mode, Handle graph, std::vector<Handle> nodes) {
  WorkStream& stream = find_stream(handle);
  require(mode >= CaptureMode::kGlobal && mode <= CaptureMode::kRelaxed);
  if (stream.id() == kLegacyId) {
    throw Failure{Status::kStreamCaptureUnsupported, "the legacy stream cannot be captured"};
  }
  require(!stream.point.is_active(), Status::kIllegalState);
  const bool is_new = graph == Handle::kNull;
  const std::shared_ptr<Graph> target = is_new ? all<Graph>().add({}) : all<Graph>().find(graph);
  require(target != nullptr);
  for (const Handle node : nodes) require(target->nodes.contains(node));
  stream.point = {std::make_shared<Capture>(Capture{new_handle(), target, is_new, stream.handle,
                                                    mode, std::this_thread::get_id()}),
                  std::move(nodes)};
}

Handle end_capture(Handle handle) {
  const WorkStream& stream = find_stream(handle);
  require(stream.point.is_active(), Status::kIllegalState);
  Capture& capture = *stream.point.capture;
  require(capture.origin == stream.handle, Status::kStreamCaptureUnmatched);
  require(capture.mode == CaptureMode::kRelaxed || capture.thread == std::this_thread::get_id(),
          Status::kStreamCaptureWrongThread);
  const bool is_spoilt =
      std::exchange(capture.status, CaptureStatus::kNone) == CaptureStatus::kInvalidated;
  if (!is_spoilt && is_joined(capture, stream.point.nodes)) return capture.graph->handle;
  if (capture.owns_graph) destroy_graph(capture.graph->handle);
  require(!is_spoilt, Status::kStreamCaptureInvalidated);
  throw Failure{
      Status::kStreamCaptureUnjoined,
      "a stream that joined the capture has work that its first stream does not wait for"};
}

CaptureMode& thread_capture_mode() {
  thread_local CaptureMode mode = CaptureMode::kGlobal;
  return mode;
}

void require_no_capture() {
  const CaptureMode own = thread_capture_mode();
  for (const auto& [handle, stream] : all<WorkStream>()) {
    if (own == CaptureMode::kRelaxed || !stream->point.is_active()) continue;
    Capture& capture = *stream->point.capture;
    const bool forbids = capture.thread == std::this_thread::get_id()
                             ? capture.mode != CaptureMode::kRelaxed
                             : capture.mode == CaptureMode::kGlobal && own == CaptureMode::kGlobal;
    if (forbids) {
      spoil(capture, Status::kStreamCaptureUnsupported,
            "the call is not allowed while a stream is being captured");
    }
  }
}

}  // namespace warpsmith::runtime
