// Elements of any type as numbers of one. A `type` is a constant: a value of DataType. -DNUMBER is
// the type of the arithmetic, 0 for fp32 or 3 for fp64; or it is -1, and elements are their bits.
#ifndef WARPSMITH_OPS_TENSOR_ELEMENTWISE_NUMBERS_H
#define WARPSMITH_OPS_TENSOR_ELEMENTWISE_NUMBERS_H

#define ELEMENT fp16  // For its conversions.
#include "kernel/element.h"
#include "ops/tensor/params.h"

enum { kFp32, kFp16, kBf16, kFp64, kUint8, kInt8, kInt16, kInt32, kInt64 };

WS_FUNCTION int bytes_of(int type) {
  if (type == kFp64 || type == kInt64) return 8;
  if (type == kFp32 || type == kInt32) return 4;
  return type == kUint8 || type == kInt8 ? 1 : 2;
}

#if NUMBER == -1

#if C_TYPE == 3 || C_TYPE == 8
typedef u64 Number;
#else
typedef u32 Number;
#endif
#define decode(type, bits) ((Number)(bits))
#define encode(type, value) ((u64)(value))
#define scaled(scale, value) (value)

#else

#if NUMBER == 3
#if defined(__OPENCL_C_VERSION__)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef double Number;
#else
typedef float Number;
#endif

typedef union {
  Number value;
  u64 bits;
} NumberBits;

WS_FUNCTION Number scaled(Scale scale, Number value) {
  NumberBits wide;
  wide.bits = scale.fp64_bits;
  return (NUMBER == kFp64 ? wide.value : scale.fp32) * value;
}

WS_FUNCTION Number decode(int type, u64 bits) {
  NumberBits wide;
  wide.bits = bits;
  switch (type) {
    case kFp32: return bits_float((u32)bits);
    case kFp16: return element_to_float((u16)bits);
    case kBf16: return bits_float((u32)bits << 16);
    case kFp64: return wide.value;
    case kUint8: return (u8)bits;
    case kInt8: return (i8)bits;
    case kInt16: return (i16)bits;
    case kInt32: return (Number)(i32)bits;
    default: return (Number)(i64)bits;
  }
}

WS_FUNCTION u64 encode(int type, Number value) {
  const u32 narrow = float_bits((float)value);
  NumberBits wide;
  wide.value = value;
  if (type == kFp32) return narrow;
  if (type == kFp16) return float_to_element((float)value);
  if (type == kBf16) return value != value ? 0x7FFF : (narrow + 0x7FFF + (narrow >> 16 & 1)) >> 16;
  if (type == kFp64) return wide.bits;

  const u64 mask = ~(u64)0 >> (64 - 8 * bytes_of(type));
  const i64 most = (i64)(type == kUint8 ? mask : mask >> 1), least = type == kUint8 ? 0 : -most - 1;
  if (value != value) return 0;
  if (value >= (Number)most) return (u64)most;
  if (value <= (Number)least) return (u64)least & mask;
  return (type == kInt64 ? (u64)(i64)rint(value) : (u64)(i32)rint(value)) & mask;
}

#endif

// The functions below take a constant `count` that is a power of two, of elements that fill at most
// 16 bytes and are aligned to what they fill. They travel as words, to spare registers.

WS_FUNCTION void load_words(int type, const WS_GLOBAL u8* tensor, u64 offset, u32* words,
                            int count) {
  const WS_GLOBAL u8* from = tensor + offset * bytes_of(type);
  const int bytes = count * bytes_of(type);
  float floats[4];
  if (bytes == 1) words[0] = *from;
  if (bytes == 2) words[0] = *(const WS_GLOBAL u16*)from;
  load_floats((const WS_GLOBAL float*)from, floats, bytes / 4);
  WS_UNROLL for (int i = 0; i < bytes / 4; ++i) words[i] = float_bits(floats[i]);
}

WS_FUNCTION Number number_in(int type, const u32* words, int i) {
  const int bytes = bytes_of(type);
  if (bytes == 8) return decode(type, words[2 * i] | (u64)words[2 * i + 1] << 32);
  return decode(type, words[i * bytes / 4] >> (i * bytes % 4 * 8) & ~0u >> (32 - 8 * bytes));
}

WS_FUNCTION void load_numbers(int type, const WS_GLOBAL u8* tensor, u64 offset, Number* values,
                              int count) {
  u32 words[4];
  load_words(type, tensor, offset, words, count);
  WS_UNROLL for (int i = 0; i < count; ++i) values[i] = number_in(type, words, i);
}

WS_FUNCTION void store_numbers(int type, WS_GLOBAL u8* tensor, u64 offset, const Number* values,
                               int count) {
  WS_GLOBAL u8* to = tensor + offset * bytes_of(type);
  const int bytes = bytes_of(type);
  u32 words[4] = {0, 0, 0, 0};
  WS_UNROLL for (int i = 0; i < count; ++i) {
    const u64 bits = encode(type, values[i]);
    words[i * bytes / 4] |= (u32)bits << (i * bytes % 4 * 8);
    if (bytes == 8) words[2 * i + 1] = (u32)(bits >> 32);
  }
  float floats[4];
  WS_UNROLL for (int i = 0; i < 4; ++i) floats[i] = bits_float(words[i]);
  if (count * bytes == 1) *to = (u8)words[0];
  if (count * bytes == 2) *(WS_GLOBAL u16*)to = (u16)words[0];
  store_floats((WS_GLOBAL float*)to, floats, count * bytes / 4);
}

#endif
