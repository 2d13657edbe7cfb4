// The floating-point type that a kernel reads and writes, chosen by -DELEMENT=fp32, fp16 or bf16.
// The 16-bit types are bit patterns in memory and floats in arithmetic; rounding is to nearest.
#ifndef WARPSMITH_KERNEL_ELEMENT_H
#define WARPSMITH_KERNEL_ELEMENT_H

#include "kernel/portable.h"

#define WS_ELEMENT_CODE_fp32 1
#define WS_ELEMENT_CODE_fp16 2
#define WS_ELEMENT_CODE_bf16 3
#define ELEMENT_IS_FP32 (WS_PASTE(WS_ELEMENT_CODE_, ELEMENT) == WS_ELEMENT_CODE_fp32)
#define ELEMENT_IS_FP16 (WS_PASTE(WS_ELEMENT_CODE_, ELEMENT) == WS_ELEMENT_CODE_fp16)
#define ELEMENT_IS_BF16 (WS_PASTE(WS_ELEMENT_CODE_, ELEMENT) == WS_ELEMENT_CODE_bf16)

#if ELEMENT_IS_FP32
typedef float Element;
#define ELEMENT_BYTES 4
#elif ELEMENT_IS_FP16 || ELEMENT_IS_BF16
typedef u16 Element;
#define ELEMENT_BYTES 2
#else
#error "ELEMENT must be fp32, fp16 or bf16"
#endif

#if ELEMENT_IS_FP32

WS_FUNCTION float element_to_float(Element value) { return value; }
WS_FUNCTION Element float_to_element(float value) { return value; }

#else

#if ELEMENT_IS_BF16
WS_FUNCTION float element_to_float(Element bits) { return bits_float((u32)bits << 16); }
WS_FUNCTION Element float_to_element(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  Element bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const u32 bits = float_bits(value);
  return value != value ? 0x7FFF : (Element)((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
#endif
}
#elif defined(__OPENCL_C_VERSION__)
WS_FUNCTION float element_to_float(Element bits) { return vload_half(0, (const half*)&bits); }
WS_FUNCTION Element float_to_element(float value) {
  Element bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return bits;
}
#elif defined(__CUDA_ARCH__)
WS_FUNCTION float element_to_float(Element bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
WS_FUNCTION Element float_to_element(float value) {
  Element bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#else
WS_FUNCTION float element_to_float(Element bits) { return __builtin_bit_cast(_Float16, bits); }
WS_FUNCTION Element float_to_element(float value) {
  return __builtin_bit_cast(Element, (_Float16)value);
}
#endif

// A pair is two 16-bit elements in one word; the low half has the lower address.
WS_FUNCTION float pair_low(u32 pair) { return element_to_float((Element)pair); }
WS_FUNCTION float pair_high(u32 pair) {
  return ELEMENT_IS_BF16 ? bits_float(pair & 0xFFFF0000u) : element_to_float((Element)(pair >> 16));
}
WS_FUNCTION u32 pack_pair(float low, float high) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  u32 pair;
#if ELEMENT_IS_BF16
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#endif
  return pair;
#else
  return float_to_element(low) | (u32)float_to_element(high) << 16;
#endif
}

#endif

WS_FUNCTION float load_element(const WS_GLOBAL Element* from) { return element_to_float(*from); }
WS_FUNCTION void store_element(WS_GLOBAL Element* to, float value) {
  *to = float_to_element(value);
}

// The vector functions below take a constant `count` of 1, 2, 4 or 8, and an address that is
// aligned to the vector's size or to 16 bytes, whichever is less.

WS_FUNCTION void load_floats(const WS_GLOBAL float* from, float* values, int count) {
  if (count == 1) values[0] = *from;
  if (count == 2) {
    const float2 vector = *(const WS_GLOBAL float2*)from;
    values[0] = vector.x, values[1] = vector.y;
  }
  WS_UNROLL for (int i = 0; i + 4 <= count; i += 4) {
    const float4 vector = *(const WS_GLOBAL float4*)(from + i);
    values[i] = vector.x, values[i + 1] = vector.y;
    values[i + 2] = vector.z, values[i + 3] = vector.w;
  }
}

WS_FUNCTION void store_floats(WS_GLOBAL float* to, const float* values, int count) {
  if (count == 1) *to = values[0];
  if (count == 2) {
    float2 vector;
    vector.x = values[0], vector.y = values[1];
    *(WS_GLOBAL float2*)to = vector;
  }
  WS_UNROLL for (int i = 0; i + 4 <= count; i += 4) {
    float4 vector;
    vector.x = values[i], vector.y = values[i + 1];
    vector.z = values[i + 2], vector.w = values[i + 3];
    *(WS_GLOBAL float4*)(to + i) = vector;
  }
}

WS_FUNCTION void load_elements(const WS_GLOBAL Element* from, float* values, int count) {
#if ELEMENT_IS_FP32
  load_floats(from, values, count);
#else
  float words[4];
  if (count == 1) values[0] = load_element(from);
  load_floats((const WS_GLOBAL float*)from, words, count / 2);
  WS_UNROLL for (int i = 0; i < count / 2; ++i) {
    values[2 * i] = pair_low(float_bits(words[i]));
    values[2 * i + 1] = pair_high(float_bits(words[i]));
  }
#endif
}

WS_FUNCTION void store_elements(WS_GLOBAL Element* to, const float* values, int count) {
#if ELEMENT_IS_FP32
  store_floats(to, values, count);
#else
  float words[4];
  if (count == 1) store_element(to, values[0]);
  WS_UNROLL for (int i = 0; i < count / 2; ++i) {
    words[i] = bits_float(pack_pair(values[2 * i], values[2 * i + 1]));
  }
  store_floats((WS_GLOBAL float*)to, words, count / 2);
#endif
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800 && !ELEMENT_IS_FP32
#define HAS_RECTIFYING_STORE 1
// The same after a ReLU, which the conversion does for nothing. `count` is even.
WS_FUNCTION void store_rectified(Element* to, const float* values, int count) {
  float words[4];
  WS_UNROLL for (int i = 0; i < count / 2; ++i) {
    u32 pair;
#if ELEMENT_IS_BF16
    asm("cvt.rn.relu.bf16x2.f32 %0, %1, %2;"
        : "=r"(pair)
        : "f"(values[2 * i + 1]), "f"(values[2 * i]));
#else
    asm("cvt.rn.relu.f16x2.f32 %0, %1, %2;"
        : "=r"(pair)
        : "f"(values[2 * i + 1]), "f"(values[2 * i]));
#endif
    words[i] = bits_float(pair);
  }
  store_floats((float*)to, words, count / 2);
}
#else
#define HAS_RECTIFYING_STORE 0
#endif

#endif
