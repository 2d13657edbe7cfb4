// What a stream runs and a graph's node holds.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "compat/runtime/types.hpp"
#include "sim/submission.hpp"

namespace warpsmith::runtime {

struct Function;
struct Graph;

struct KernelWork {
  const void* function = nullptr;
  sim::Launch launch;  // Its parameters and stream are set when it runs.
  std::vector<std::byte> parameters;
};

struct HostWork {
  HostParameters parameters{};
  std::function<void()> callback;  // If set, it is called instead.
};

// A kernel, copy or fill of Warpsmith's own library.
struct LibraryWork {
  sim::Task task;
};

struct ChildGraph {
  std::shared_ptr<Graph> graph;
};
struct NoWork {};
struct EventWait {
  Handle event;
};
struct EventRecord {
  Handle event;
};
struct GraphAllocation {
  AllocationParameters parameters;
};
struct GraphFree {
  void* pointer;
};

// Graphs that run as often as a value says, which kernels set.
struct Conditional {
  enum class Kind : int { kIf, kWhile, kSwitch };

  Handle condition{};
  Kind kind{};
  std::vector<std::shared_ptr<Graph>> bodies;
  std::vector<Handle> body_handles;  // What cudaGraphAddNode hands out.
};

using Work =
    std::variant<KernelWork, CopyParameters, FillParameters, HostWork, ChildGraph, NoWork,
                 EventWait, EventRecord, GraphAllocation, GraphFree, LibraryWork, Conditional>;

NodeType type_of(const Work& work);

// What <<<...>>> calls, before the kernel's host function and within it.
void push_configuration(const LaunchConfig& config);
Status pop_configuration(Dim3* grid, Dim3* block, std::size_t* shared_bytes, Handle* stream);

// These make work, and throw for what the real runtime would refuse at once.
KernelWork kernel_work(const void* function, const LaunchConfig& config, void** arguments);
void set_attribute(KernelWork& work, const LaunchAttribute& attribute);
CopyParameters copy_work(const CopyParameters& copy);
CopyParameters copy_work(void* to, const void* from, std::size_t bytes, CopyKind kind);
CopyParameters copy_to_symbol(const void* symbol, const void* from, std::size_t bytes,
                              std::size_t offset, CopyKind kind);
CopyParameters copy_from_symbol(void* to, const void* symbol, std::size_t bytes, std::size_t offset,
                                CopyKind kind);
FillParameters fill_work(const FillParameters& fill);

// The cluster that a launch would have: its own, else the kernel's, else one block.
Dim3 cluster_of(const Function& function, const LaunchConfig& config);
int max_cluster_blocks(const Function& function);
int resident_blocks_per_sm(const Function& function, std::int64_t threads,
                           std::size_t dynamic_shared_bytes);

// Runs to its end, and reports what the simulator finds.
void run(const KernelWork& work, sim::StreamId stream);
void run(const CopyParameters& copy, sim::StreamId stream);
void run(const FillParameters& fill, sim::StreamId stream);

}  // namespace warpsmith::runtime
