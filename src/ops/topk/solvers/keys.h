// The order of the result as unsigned integers, for -DELEMENT=<type> -DLARGEST=0|1 and
// -DITEM_BITS=32|64|128.
//
// A key is higher for a better element. Both zeros have one key, and so do all NaNs.
// An item is a key followed by the complement of the element's index. No two in a row are equal, so
// whoever finds the k highest items has also given each tie to the lowest index.
#ifndef WARPSMITH_OPS_TOPK_SOLVERS_KEYS_H
#define WARPSMITH_OPS_TOPK_SOLVERS_KEYS_H

#include "kernel/portable.h"

// Each type's width, the width of its exponent, and whether it has a sign.
#define TOPK_FORMAT_fp16(pick) pick(16, 5, 1)
#define TOPK_FORMAT_bf16(pick) pick(16, 8, 1)
#define TOPK_FORMAT_fp32(pick) pick(32, 8, 1)
#define TOPK_FORMAT_fp64(pick) pick(64, 11, 1)
#define TOPK_FORMAT_uint8(pick) pick(8, 0, 0)
#define TOPK_FORMAT_int8(pick) pick(8, 0, 1)
#define TOPK_FORMAT_int16(pick) pick(16, 0, 1)
#define TOPK_FORMAT_int32(pick) pick(32, 0, 1)
#define TOPK_FORMAT_int64(pick) pick(64, 0, 1)
#define TOPK_FIRST(a, b, c) a
#define TOPK_SECOND(a, b, c) b
#define TOPK_THIRD(a, b, c) c
#define KEY_BITS WS_PASTE(TOPK_FORMAT_, ELEMENT)(TOPK_FIRST)
#define EXPONENT_BITS WS_PASTE(TOPK_FORMAT_, ELEMENT)(TOPK_SECOND)
#define IS_SIGNED WS_PASTE(TOPK_FORMAT_, ELEMENT)(TOPK_THIRD)

// An element as it lies in memory.
typedef WS_PASTE(u, KEY_BITS) Bits;
#if KEY_BITS == 64
typedef u64 Key;
#else
typedef u32 Key;
#endif

#define SIGN_BIT ((Key)1 << (KEY_BITS - 1))
#define KEY_MASK (SIGN_BIT | (SIGN_BIT - 1))

#if EXPONENT_BITS

#define NAN_MAGNITUDE (SIGN_BIT - (SIGN_BIT >> EXPONENT_BITS) + 1)
#define BEST_KEY (SIGN_BIT + NAN_MAGNITUDE - !LARGEST)
#define WORST_KEY (SIGN_BIT - NAN_MAGNITUDE + LARGEST)
#define NAN_KEY (LARGEST ? BEST_KEY : WORST_KEY)

WS_FUNCTION Key key_of(Bits bits) {
  const Key magnitude = bits & (SIGN_BIT - 1);
  const Key key = (bits >= SIGN_BIT) == LARGEST ? SIGN_BIT - magnitude : SIGN_BIT + magnitude;
  return magnitude >= NAN_MAGNITUDE ? NAN_KEY : key;
}
// An element that has this key.
WS_FUNCTION Bits bits_of(Key key) {
  if (key >= SIGN_BIT) return (Bits)(LARGEST ? key - SIGN_BIT : key);
  return (Bits)((SIGN_BIT - key) | (LARGEST ? SIGN_BIT : 0));
}

#else

#define BEST_KEY KEY_MASK
#define WORST_KEY ((Key)0)
#define KEY_FLIP ((IS_SIGNED ? SIGN_BIT : 0) ^ (LARGEST ? 0 : KEY_MASK))

WS_FUNCTION Key key_of(Bits bits) { return bits ^ KEY_FLIP; }
WS_FUNCTION Bits bits_of(Key key) { return (Bits)(key ^ KEY_FLIP); }

#endif

#if ITEM_BITS == 32 || (ITEM_BITS == 64 && KEY_BITS >= 32)
typedef u32 Index;
#else
typedef u64 Index;
#endif

WS_FUNCTION Index complement(Index index, u32 index_bits) {
  return index ^ (Index)(((u64)1 << index_bits) - 1);
}

#if ITEM_BITS == 128 && defined(__OPENCL_C_VERSION__)

typedef ulong2 Item;
WS_FUNCTION Item make_item(Key key, Index index, u32 index_bits) {
  return (Item)(key, complement(index, index_bits));
}
WS_FUNCTION Key item_key(Item item, u32 index_bits) { return (Key)item.x; }
WS_FUNCTION Index item_index(Item item, u32 index_bits) { return complement(item.y, index_bits); }
WS_FUNCTION bool outranks(Item a, Item b) { return a.x != b.x ? a.x > b.x : a.y > b.y; }

#else

#if ITEM_BITS == 128
typedef unsigned __int128 Item;
#else
typedef WS_PASTE(u, ITEM_BITS) Item;
#endif
WS_FUNCTION Item make_item(Key key, Index index, u32 index_bits) {
  return (Item)key << index_bits | complement(index, index_bits);
}
WS_FUNCTION Key item_key(Item item, u32 index_bits) { return (Key)(item >> index_bits); }
WS_FUNCTION Index item_index(Item item, u32 index_bits) {
  return (Index)~item & complement(0, index_bits);
}
WS_FUNCTION bool outranks(Item a, Item b) { return a > b; }

#endif

WS_FUNCTION Item lowest_item_of(Key key, u32 index_bits) {
  return make_item(key, complement(0, index_bits), index_bits);
}

// Pads a list: it outranks nothing, so it can displace only an item that is equal to it.
#define LOWEST_ITEM ((Item)0)

#endif
