// The binary interface of NVIDIA's runtime, so that the stand-in builds with no toolkit.
// tests/cli_sim checks every layout and value here against the real headers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "compat/runtime/types.hpp"

namespace warpsmith::cudart {

using namespace runtime;  // NOLINT(google-build-using-namespace): this is a layer over it.

enum class MemoryType : int { kUnregistered, kHost, kDevice, kManaged };
enum class FunctionAttribute : int {
  kMaxDynamicSharedMemorySize = 8,
  kPreferredSharedMemoryCarveout,
  kClusterDimMustBeSet,
  kRequiredClusterWidth,
  kRequiredClusterHeight,
  kRequiredClusterDepth,
  kNonPortableClusterSizeAllowed,
  kClusterSchedulingPolicyPreference,
};

// The fields that every version 12 and 13 has. Reserved ones follow.
struct FunctionAttributes {
  std::size_t shared_bytes;
  std::size_t constant_bytes;
  std::size_t local_bytes;
  int max_threads;
  int registers;
  int ptx_version;
  int binary_version;
  int cache_mode;
  int max_dynamic_shared_bytes;
  int shared_carveout;
  int cluster_must_be_set;
  Dim3 cluster;
  int cluster_policy;
  int large_clusters_allowed;
};

// Version 13 appends reserved fields.
struct PointerAttributes {
  MemoryType type;
  int device;
  void* device_pointer;
  void* host_pointer;
};

struct KernelParameters {
  const void* function;
  Dim3 grid;
  Dim3 block;
  unsigned shared_bytes;
  void** arguments;
  void** extra;
};

// The parameters of any kind of node.
struct NodeParameters {
  struct Copy {
    int reserved[4];
    CopyParameters parameters;
  };
  struct Choice {
    Handle condition;
    int kind;
    unsigned count;
    Handle* bodies;
  };

  NodeType type;
  int reserved[3];
  union {
    long long room[30];
    KernelParameters kernel;
    Copy copy;
    FillParameters fill;
    HostParameters host;
    Handle graph_or_event;
    AllocationParameters allocation;
    void* freed;
    Choice conditional;
  };
};

struct MemoryLocation {
  int type;
  int id;
};

struct InstantiateParameters {
  unsigned long long flags;
  Handle upload_stream;
  Handle error_node;
  int result;
};

enum class UpdateResult : int { kSuccess, kError, kTopologyChanged, kNodeTypeChanged };

struct UpdateInfo {
  UpdateResult result;
  Handle error_node;
  Handle error_from_node;
};

// What nvcc's start-up code registers.
struct FatbinWrapper {
  static constexpr int kMagic = 0x466243B1;
  static constexpr int kLinkedVersion = 2;

  int magic;
  int version;
  const void* container;
  // If kLinkedVersion, the containers of the separately compiled parts, and then null.
  const void* const* parts;
};

}  // namespace warpsmith::cudart
