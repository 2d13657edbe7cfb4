// What the host and the sampling kernels agree on.
#ifndef WARPSMITH_OPS_TOPK_SAMPLE_SOLVERS_PARAMS_H
#define WARPSMITH_OPS_TOPK_SAMPLE_SOLVERS_PARAMS_H

#include "kernel/anywhere.h"

WS_BEGIN_NAMESPACE(sampler_kernel)

#define PORTABLE_SAMPLER_THREADS 256

// The shared memory that the cluster's kernel has beside a filter's.
#define SAMPLER_BINS 1024
#define SAMPLER_STATE_BYTES (8 * SAMPLER_BINS + 2048)

// An array with an element for each row.
typedef struct {
  i64 stride;
  i64 bytes;  // Of an element; 0 if there is no array.
} ColumnLayout;

typedef struct {
  i64 rows, row_stride, step;
  u32 vocabulary, index_bits;
  float temperature, top_p, min_p;  // These and top_k stand where there is no array.
  u32 top_k;
  u32 is_vllm;
  u32 most_listed;  // The largest k for which the best tokens are listed.
  ColumnLayout tokens, seeds, positions, temperatures, top_ks, top_ps, min_ps, log_probabilities;
} SampleParams;

WS_END_NAMESPACE

#endif
