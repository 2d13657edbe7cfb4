// The C function by which bench/topk.py calls a peer that has no Python package of its own here.
// It takes the k largest of each contiguous row, in any order. With no workspace it only sets
// *workspace_bytes. The workspace starts zeroed. Returns a cudaError_t.
#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

template <class T>
struct PeerCall {
  void* workspace;
  std::size_t* workspace_bytes;
  T* x;
  T* values;
  std::int32_t* indices;
  std::int64_t rows, n, k;
  cudaStream_t stream;
};

// Exports `name`_fp32 and `name`_bf16 from a template of that name.
#define EXPORT_PEER(name)                                                   \
  extern "C" int name##_fp32(PeerCall<float>* call) { return name(*call); } \
  extern "C" int name##_bf16(PeerCall<__nv_bfloat16>* call) { return name(*call); }

// The calls of bench/sampling.py, which a library exports as `sample_TYPE` or `ragged_TYPE`. They
// return a cudaError_t, which is cudaErrorNotSupported for a case that the peer does not take.
struct SampleCall {
  void* workspace;  // Zeroed: 8 MiB, and four bytes for each logit.
  void* logits;
  std::int32_t* tokens;
  std::int64_t rows, n, top_k, seed;
  cudaStream_t stream;
  float temperature, top_p, min_p;
};

struct RaggedCall {
  void* x;
  std::int32_t* lengths;
  std::int32_t* indices;  // In any order; -1 where a row has too few.
  std::int64_t rows, n, k;
  cudaStream_t stream;
};
