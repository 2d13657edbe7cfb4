// Streams, events and stream capture.
#include <algorithm>
#include <utility>

#include "compat/cuda/cudart/export.hpp"
#include "compat/runtime/device.hpp"
#include "compat/runtime/findings.hpp"
#include "compat/runtime/graph.hpp"

namespace warpsmith::cudart {

CUDART_EXPORT Status cudaStreamCreateWithPriority(Handle* stream, unsigned flags, int priority) {
  return api_call([&] {
    require(stream != nullptr && flags <= kStreamNonBlocking);
    *stream = create_stream(flags, std::clamp(priority, kHighestStreamPriority, 0));
  });
}

CUDART_EXPORT Status cudaStreamCreateWithFlags(Handle* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

CUDART_EXPORT Status cudaStreamCreate(Handle* stream) {
  return cudaStreamCreateWithPriority(stream, 0, 0);
}

CUDART_EXPORT Status cudaStreamDestroy(Handle stream) {
  return api_call([&] { destroy_stream(stream); });
}

CUDART_EXPORT Status cudaStreamSynchronize(Handle stream) {
  return api_call([&] { synchronize_stream(stream); });
}
PER_THREAD_TWIN(cudaStreamSynchronize, _ptsz)

// The work is always done, and a program that has learnt so may rely on it.
CUDART_EXPORT Status cudaStreamQuery(Handle stream) {
  return api_call([&] { synchronize_stream(stream); });
}
PER_THREAD_TWIN(cudaStreamQuery, _ptsz)

CUDART_EXPORT Status cudaStreamWaitEvent(Handle stream, Handle event, unsigned flags) {
  return api_call([&] {
    require(flags <= kEventExternal);
    wait_for_event(stream, event, flags == kEventExternal);
  });
}
PER_THREAD_TWIN(cudaStreamWaitEvent, _ptsz)

CUDART_EXPORT Status cudaStreamGetFlags(Handle stream, unsigned* flags) {
  return api_call([&] { at(flags) = find_stream(stream).flags; });
}
PER_THREAD_TWIN(cudaStreamGetFlags, _ptsz)

CUDART_EXPORT Status cudaStreamGetPriority(Handle stream, int* priority) {
  return api_call([&] { at(priority) = find_stream(stream).priority; });
}
PER_THREAD_TWIN(cudaStreamGetPriority, _ptsz)

CUDART_EXPORT Status cudaStreamGetId(Handle stream, unsigned long long* id) {
  return api_call([&] { at(id) = find_stream(stream).id(); });
}
PER_THREAD_TWIN(cudaStreamGetId, _ptsz)

CUDART_EXPORT Status cudaStreamGetDevice(Handle stream, int* device) {
  return api_call([&] {
    find_stream(stream);
    at(device) = 0;
  });
}
PER_THREAD_TWIN(cudaStreamGetDevice, _ptsz)

CUDART_EXPORT Status cudaStreamSetAttribute(Handle handle, LaunchAttributeId id,
                                            const LaunchAttributeValue* value) {
  return api_call([&] {
    WorkStream& stream = find_stream(handle);
    stream.attributes[id] = at(value);
    if (id == LaunchAttributeId::kPriority) stream.priority = value->number;
  });
}
PER_THREAD_TWIN(cudaStreamSetAttribute, _ptsz)

CUDART_EXPORT Status cudaStreamGetAttribute(Handle handle, LaunchAttributeId id,
                                            LaunchAttributeValue* value) {
  return api_call([&] {
    WorkStream& stream = find_stream(handle);
    at(value) = stream.attributes[id];
    if (id == LaunchAttributeId::kPriority) value->number = stream.priority;
  });
}
PER_THREAD_TWIN(cudaStreamGetAttribute, _ptsz)

CUDART_EXPORT Status cudaStreamCopyAttributes(Handle to, Handle from) {
  return api_call([&] { find_stream(to).attributes = find_stream(from).attributes; });
}
PER_THREAD_TWIN(cudaStreamCopyAttributes, _ptsz)

CUDART_EXPORT Status cudaLaunchHostFunc(Handle stream, void (*function)(void*), void* data) {
  return api_call([&] {
    require(function != nullptr);
    submit(stream, HostWork{{function, data}});
  });
}
PER_THREAD_TWIN(cudaLaunchHostFunc, _ptsz)

CUDART_EXPORT Status cudaStreamAddCallback(Handle stream, void (*function)(Handle, Status, void*),
                                           void* data, unsigned flags) {
  return api_call([&] {
    require(function != nullptr && flags == 0);
    require(!find_stream(stream).point.is_active(), Status::kStreamCaptureUnsupported);
    submit(stream, HostWork{.callback = [=] { function(stream, Status::kSuccess, data); }});
  });
}
PER_THREAD_TWIN(cudaStreamAddCallback, _ptsz)

CUDART_EXPORT Status cudaEventCreateWithFlags(Handle* event, unsigned flags) {
  return api_call([&] {
    require(event != nullptr && flags < 8);
    *event = all<Event>().add({.flags = flags})->handle;
  });
}

CUDART_EXPORT Status cudaEventCreate(Handle* event) { return cudaEventCreateWithFlags(event, 0); }

CUDART_EXPORT Status cudaEventDestroy(Handle event) {
  return api_call([&] { all<Event>().remove(all<Event>().at(event).handle); });
}

CUDART_EXPORT Status cudaEventRecord(Handle event, Handle stream) {
  return api_call([&] { record_event(event, stream); });
}
PER_THREAD_TWIN(cudaEventRecord, _ptsz)

CUDART_EXPORT Status cudaEventRecordWithFlags(Handle event, Handle stream, unsigned flags) {
  return api_call([&] {
    require(flags <= kEventExternal);
    record_event(event, stream, flags == kEventExternal);
  });
}
PER_THREAD_TWIN(cudaEventRecordWithFlags, _ptsz)

CUDART_EXPORT Status cudaEventSynchronize(Handle event) {
  return api_call([&] { synchronize_event(event); });
}

CUDART_EXPORT Status cudaEventQuery(Handle event) {
  return api_call([&] { synchronize_event(event); });
}

CUDART_EXPORT Status cudaEventElapsedTime(float* milliseconds, Handle start, Handle end) {
  return api_call([&] {
    const auto time_of = [](Handle handle) {
      const Event& event = all<Event>().at(handle);
      require(event.time && (event.flags & kEventDisableTiming) == 0,
              Status::kInvalidResourceHandle);
      return *event.time;
    };
    at(milliseconds) =
        std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
    if (sim::machine().timing()) return;
    note("the times that this program measures are the simulator's, not a GPU's");
  });
}

CUDART_EXPORT Status cudaStreamBeginCapture(Handle stream, CaptureMode mode) {
  return api_call([&] { begin_capture(stream, mode, Handle::kNull, {}); });
}
PER_THREAD_TWIN(cudaStreamBeginCapture, _ptsz)

CUDART_EXPORT Status cudaStreamBeginCaptureToGraph(Handle stream, Handle graph, const Handle* nodes,
                                                   const EdgeData* /*edges*/, std::size_t count,
                                                   CaptureMode mode) {
  return api_call([&] {
    require(nodes != nullptr || count == 0);
    begin_capture(stream, mode, find_graph(graph).handle, {nodes, nodes + count});
  });
}
PER_THREAD_TWIN(cudaStreamBeginCaptureToGraph, _ptsz)

CUDART_EXPORT Status cudaStreamEndCapture(Handle stream, Handle* graph) {
  return api_call([&] {
    set_if_wanted(graph, Handle::kNull);
    set_if_wanted(graph, end_capture(stream));
  });
}
PER_THREAD_TWIN(cudaStreamEndCapture, _ptsz)

CUDART_EXPORT Status cudaThreadExchangeStreamCaptureMode(CaptureMode* mode) {
  return api_call([&] { std::swap(at(mode), thread_capture_mode()); });
}

Status get_capture_info(Handle stream, CaptureStatus* status, unsigned long long* id, Handle* graph,
                        const Handle** nodes, const EdgeData** edges, std::size_t* count) {
  return api_call([&] {
    CapturePoint& point = find_stream(stream).point;
    at(status) = point.is_active() ? point.capture->status : CaptureStatus::kNone;
    if (*status != CaptureStatus::kActive) return;
    point.edges.resize(point.nodes.size());
    set_if_wanted(id, static_cast<unsigned long long>(point.capture->id));
    set_if_wanted(graph, point.capture->graph->handle);
    set_if_wanted(nodes, point.nodes.data());
    set_if_wanted(edges, point.edges.data());
    set_if_wanted(count, point.nodes.size());
  });
}

CUDART_EXPORT Status cudaStreamIsCapturing(Handle stream, CaptureStatus* status) {
  return get_capture_info(stream, status, nullptr, nullptr, nullptr, nullptr, nullptr);
}
PER_THREAD_TWIN(cudaStreamIsCapturing, _ptsz)

Status update_capture_dependencies(Handle stream, const Handle* nodes, std::size_t count,
                                   unsigned flags) {
  return api_call([&] {
    constexpr unsigned kReplace = 1;
    CapturePoint& point = find_stream(stream).point;
    require(point.is_active(), Status::kIllegalState);
    require(flags <= kReplace && (nodes != nullptr || count == 0));
    std::vector<Handle> updated = flags == kReplace ? std::vector<Handle>{} : point.nodes;
    for (const Handle node : std::span(nodes, count)) {
      require(point.capture->graph->nodes.contains(node));
      if (std::ranges::find(updated, node) == updated.end()) updated.push_back(node);
    }
    point.nodes = std::move(updated);
  });
}

}  // namespace warpsmith::cudart
