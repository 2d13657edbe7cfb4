#pragma once

#include "kernel/portable.h"

// The same value, but of an origin that the compiler cannot see. It then keeps the value in a
// register, where it would otherwise work it out again in every round of a loop.
WS_FUNCTION u32 opaque(u32 value) {
  asm volatile("" : "+r"(value));
  return value;
}

template <class T>
WS_FUNCTION T* opaque(T* pointer) {
  asm("" : "+l"(pointer));
  return pointer;
}
