// The Epilogue of epilogue.hpp as a kernel receives it.
#ifndef WARPSMITH_MATMUL_EPILOGUE_PARAMS_H
#define WARPSMITH_MATMUL_EPILOGUE_PARAMS_H

#include "kernel/anywhere.h"
#include "matmul/epilogue_list.h"

WS_BEGIN_NAMESPACE(warpsmith::mm)

// The bits of -DEPILOGUE, which is 0 where sums are only rounded.
#define WS_BIT(option, flag, help) kEpilogueBit_##option,
enum { kEpilogueBit_alpha, kEpilogueBit_beta, WS_EPILOGUE_OPTIONS(WS_BIT) kEpilogueBit_activation };
#undef WS_BIT

typedef struct {
  u64 stride;
  u64 index_step;  // In channels-last order.
} ResultDigit;

// Finds an element's image, and its bit of a mask, from its offset in the result.
typedef struct {
  ResultDigit digits[5];  // By falling stride.
  u32 rank;
  u32 image_digit;  // Past the last, unless images are told apart.
  u32 channels;
  u32 images;  // 1, unless they are told apart.
} ResultIndexing;

typedef struct {
  float alpha, beta, slope, epsilon;
  ResultIndexing result;
} EpilogueParams;

WS_END_NAMESPACE

#endif
