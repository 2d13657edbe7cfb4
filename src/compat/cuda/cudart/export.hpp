// How a function becomes a symbol of libcudart.so.
#pragma once

#include "compat/cuda/abi.hpp"
#include "compat/cuda/properties.hpp"
#include "compat/runtime/call.hpp"
#include "compat/runtime/streams.hpp"

// The check against NVIDIA's headers defines these away, to compare the two declarations.
#ifndef CUDART_EXPORT
#define CUDART_EXPORT extern "C"

// Also exports `name` with `suffix`, the twin that `--default-stream per-thread` calls. An indirect
// function lets the twin be an instance of a template, with no list of parameters to repeat.
#define PER_THREAD_TWIN(name, suffix)                                   \
  extern "C" {                                                          \
  __attribute__((used)) static decltype(&(name)) resolve_##name() {     \
    return call_per_thread<name>;                                       \
  }                                                                     \
  decltype(name) name##suffix __attribute__((ifunc("resolve_" #name))); \
  }
#endif

namespace warpsmith::cudart {

template <auto kFunction, class... Arguments>
Status call_per_thread(Arguments... arguments) {
  null_stream_is_per_thread() = true;
  const Status status = kFunction(arguments...);
  null_stream_is_per_thread() = false;
  return status;
}

// As api_call(), for a function of the driver, which leaves the runtime's last error alone.
Status driver_call(const std::function<void()>& body, const char* name = __builtin_FUNCTION());
// Checks and submits a launch.
void launch(const void* function, const LaunchConfig& config, void** arguments);

// Each submits a copy, and waits for it where the real runtime would.
void copy_now(const CopyParameters& copy);
void copy_in_order(const CopyParameters& copy, Handle stream);

// What the host and kernels can both ask.
FunctionAttributes attributes_of(const Function& function);
std::uint64_t& limit_of(int limit);
int runtime_version();

// 12 or 13: which library this is.
int runtime_major_version();

// The functions whose parameters differ between the versions, in their fullest form.
Status get_capture_info(Handle stream, CaptureStatus* status, unsigned long long* id, Handle* graph,
                        const Handle** nodes, const EdgeData** edges, std::size_t* count);
Status update_capture_dependencies(Handle stream, const Handle* nodes, std::size_t count,
                                   unsigned flags);
Status get_edges(Handle graph, Handle* from, Handle* to, EdgeData* edges, std::size_t* count);
Status get_dependencies(Handle node, Handle* nodes, EdgeData* edges, std::size_t* count);
Status get_dependents(Handle node, Handle* nodes, EdgeData* edges, std::size_t* count);
Status add_dependencies(Handle graph, const Handle* from, const Handle* to, std::size_t count);
Status remove_dependencies(Handle graph, const Handle* from, const Handle* to, std::size_t count);
Status add_any_node(Handle* node, Handle graph, const Handle* before, std::size_t count,
                    NodeParameters* parameters);
// Advice and prefetches, which change no result.
Status hint_on_managed_memory(const void* pointer, std::size_t bytes);

}  // namespace warpsmith::cudart
