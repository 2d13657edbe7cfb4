// Streams, events and capture. Work runs inside the call that submits it; what is kept here is the
// order that a GPU would have promised, which the stream check holds the program to.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "compat/runtime/work.hpp"

namespace warpsmith::runtime {

struct Capture {
  Handle id{};
  std::shared_ptr<Graph> graph;
  bool owns_graph = false;
  Handle origin{};  // The stream that began it.
  CaptureMode mode{};
  std::thread::id thread;
  CaptureStatus status = CaptureStatus::kActive;
};

// A place in a capture: the nodes that the next one will depend on.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  std::vector<Handle> nodes;
  std::vector<EdgeData> edges;  // What cudaStreamGetCaptureInfo hands out.

  bool is_active() const { return capture && capture->status != CaptureStatus::kNone; }
};

struct WorkStream {
  Handle handle{};  // Null for the legacy stream.
  unsigned flags = 0;
  int priority = 0;
  std::map<LaunchAttributeId, LaunchAttributeValue> attributes;
  CapturePoint point;

  sim::StreamId id() const { return static_cast<sim::StreamId>(handle); }
  // Whether it and the legacy stream wait for each other.
  bool is_blocking() const { return handle != Handle::kNull && (flags & kStreamNonBlocking) == 0; }
};

struct Event {
  Handle handle{};
  unsigned flags = 0;
  sim::Mark mark;
  std::optional<std::chrono::steady_clock::time_point> time;
  CapturePoint point;  // If it was last recorded in a capture.
};

// Set during the _ptsz and _ptds twins of the functions, for which null is the thread's own stream.
bool& null_stream_is_per_thread();

WorkStream& find_stream(Handle handle);
Handle create_stream(unsigned flags, int priority);
void destroy_stream(Handle handle);
void reset_streams();

// Runs the work, or adds it to the stream's capture.
void submit(Handle stream, Work work);
// A sim::Submitter.
std::vector<sim::Report> submit_for_library(sim::StreamId stream, const sim::Task& task);
// One call of cuDNN or cuBLAS as one piece of work. What the library submits from within `body`
// runs at once on that stream, and its faults reach the program as those of its own kernels do.
void submit_for_stand_in(Handle stream, std::function<void(sim::StreamId)> body);
void run_work(const Work& work, sim::StreamId stream);
// In a capture these two make edges, unless the event is external to it.
void record_event(Handle event, Handle stream, bool is_external = false);
void wait_for_event(Handle stream, Handle event, bool is_external = false);

// The host waits. Each throws a kernel's fault if one is pending.
void synchronize_stream(Handle stream);
void synchronize_event(Handle event);
void synchronize_device();

// A null `graph` makes a new one.
void begin_capture(Handle stream, CaptureMode mode, Handle graph, std::vector<Handle> nodes);
Handle end_capture(Handle stream);
CaptureMode& thread_capture_mode();
// For a call that a graph could not repeat, such as cudaMalloc: spoils the captures that forbid it.
void require_no_capture();

}  // namespace warpsmith::runtime
