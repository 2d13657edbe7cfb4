// Loads and stores.
#include "sim/ptx/exec/instructions/memory.hpp"
#include "sim/ptx/decode/program.hpp"

#include <algorithm>
#include <atomic>

#include "sim/ptx/exec/access.hpp"
#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/plumbing.hpp"
#include "sim/ptx/exec/instructions/vector_access.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

template <u32 kBytes>
inline bool is_contiguous(const Located& located) {
  u64 strays = 0;
  for (u64 lane = 0; lane < kLanes; ++lane)
    strays |= (located.host[lane] - lane * kBytes) ^ located.host[0];
  return strays == 0;
}

void note_ordered_load(Warp& warp, const Instruction& in, const Located& located) {
  if (located.lanes == 0) return;
  std::atomic_thread_fence(std::memory_order_acquire);
  warp.note_poll(in, reinterpret_cast<const void*>(located.host[first_lane(located.lanes)]), false);
  warp.worker->global_polls += !is_shared(located.space);
}

template <class T, int kCount>
void load(Warp& warp, const Instruction& in) {
  constexpr u32 kBytes = sizeof(T) * kCount;
  Located located;
  locate_operand(warp, in, kBytes, AccessKind::kRead, located);
  alignas(64) T data[kLanes * kCount];
  if (is_contiguous<kBytes>(located)) {
    std::memcpy(data, reinterpret_cast<const void*>(located.host[0]), sizeof(data));
  } else {
    for (int lane = 0; lane < kLanes; ++lane) {
      std::memcpy(&data[lane * kCount], reinterpret_cast<const void*>(located.host[lane]), kBytes);
    }
  }
  alignas(64) Stored<T> values[kCount][kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; i < kCount; ++i) values[i][lane] = data[lane * kCount + i];
  }
  for (int i = 0; i < kCount; ++i) {
    auto* to = warp.values<Stored<T>>(in.op[1 + i]);
    if (warp.active == warp.live) {
      std::memcpy(to, values[i], sizeof(values[i]));
    } else {
      blend(to, values[i], warp.active);
    }
  }
  if (in.order != Order::kWeak) note_ordered_load(warp, in, located);
}

template <class T, int kCount>
void store(Warp& warp, const Instruction& in) {
  constexpr u32 kBytes = sizeof(T) * kCount;
  const Stored<T>* from[kCount];
  for (int i = 0; i < kCount; ++i) from[i] = warp.values<Stored<T>>(in.op[1 + i]);
  alignas(64) T data[kLanes * kCount];
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; i < kCount; ++i) data[lane * kCount + i] = static_cast<T>(from[i][lane]);
  }
  Located located;
  locate_operand(warp, in, kBytes, AccessKind::kWrite, located, data);
  if (releases(in.order)) std::atomic_thread_fence(std::memory_order_release);
  if (is_contiguous<kBytes>(located)) {
    std::memcpy(reinterpret_cast<void*>(located.host[0]), data, sizeof(data));
  } else {
    // Of lanes that write one place, the lowest wins, as on an H100.
    for (int lane = kLanes - 1; lane >= 0; --lane) {
      std::memcpy(reinterpret_cast<void*>(located.host[lane]), &data[lane * kCount], kBytes);
    }
  }
  warp.worker->effects += located.space == Space::kGlobal || located.space == Space::kGeneric;
}

template <class T>
void load_parameter(Warp& warp, const Instruction& in) {
  const auto value =
      read_as<T>(reinterpret_cast<const void*>(warp.fixed_values().parameters[0] + in.offset));
  std::fill_n(warp.values<Stored<T>>(in.op[0]), kLanes, static_cast<Stored<T>>(value));
}

template <class Pick>
Handler by_size(Type type, Pick pick) {
  if (size_of(type) == 1) return pick(u8{});
  return size_of(type) == 2 ? pick(u16{}) : by_width(type, pick);
}

struct Shape {
  Type type;
  int count;
  Space space;
  Order order = Order::kWeak;
  Scope scope = Scope::kDevice;
  bool is_volatile = false;
  bool is_paired = false;  // Eight words, which move as four double words.
};

Shape take_shape(Decoder& d, int address_place) {
  Shape shape{.count = take_vector_length(d)};
  shape.type = d.take_type();
  if (shape.type == kB128) shape = {kB64, 2 * shape.count};
  if (shape.count == 8 && size_of(shape.type) == 4)
    shape = {.type = kB64, .count = 4, .is_paired = true};
  if (shape.type == kPred || shape.count > 4) d.refuse("its type is not supported");
  shape.space = d.take_space();
  shape.is_volatile = d.take("volatile");
  if (shape.is_volatile) shape.order = Order::kRelaxed;
  d.take_ordering(shape.order, shape.scope);
  take_cache_hints(d);
  if (shape.space == Space::kParam) {
    const ast::Variable* variable = d.variable_of(d.operand(address_place));
    const bool of_kernel =
        variable != nullptr ? d.is_kernel_parameter(*variable) : d.code().syntax->is_kernel;
    if (!of_kernel) shape.space = Space::kLocal;
  }
  return shape;
}

void emit_access(Decoder& d, Handler (*general)(Type, int), Handler (*vector)(Space, u32, int),
                 const Shape& shape, Address address, const std::array<Operand, 4>& data) {
  Handler run =
      shape.order == Order::kWeak ? vector(shape.space, size_of(shape.type), shape.count) : nullptr;
  if (run == nullptr) run = general(shape.type, shape.count);
  Instruction& in = d.emit(run, {address.base, data[0], data[1], data[2], data[3]});
  in.offset = address.offset;
  in.space = shape.space;
  in.order = shape.order;
  in.scope = shape.scope;
  in.is_volatile = shape.is_volatile;
}

void decode_ld(Decoder& d) {
  d.take("nc");
  const Shape shape = take_shape(d, 1);
  const Address address = d.address(1, shape.space);
  const s64 size = size_of(shape.type);
  const bool is_known_parameter =
      shape.space == Space::kParam && d.variable_of(d.operand(1)) != nullptr &&
      address.offset >= 0 && address.offset % (size * shape.count) == 0 &&
      address.offset <= d.program().kernel().parameter_bytes - size * shape.count;
  std::array<Operand, 4> data;
  for (int i = 0; i < shape.count; ++i) {
    data[i] = shape.is_paired ? d.temporary(Width::kDouble)
                              : d.destination(d.elements(0, shape.count)[i], shape.type);
  }
  if (is_known_parameter) {
    const Handler run =
        by_size(shape.type, []<class T>(T) { return vectorized<load_parameter<T>>(); });
    for (int i = 0; i < shape.count; ++i)
      d.emit_pure(run, {data[i]}).offset = address.offset + i * size;
  } else {
    emit_access(d, load_handler, vector_load_handler, shape, address, data);
  }
  for (int i = 0; i < 8 && shape.is_paired; ++i) {
    d.emit_pure(word_of_pair_handler(),
                {d.destination(d.elements(0, 8)[i], kB32), read(data[i / 2])})
        .mode = i % 2 * 32;
  }
  for (int i = 0; i < shape.count && size < 4 && is_signed(shape.type); ++i) {
    d.emit_pure(extend_handler(shape.type), {data[i], read(data[i])});
  }
}

void decode_st(Decoder& d) {
  if (d.take("async")) return decode_async_store(d, false);
  const Shape shape = take_shape(d, 0);
  std::array<Operand, 4> data;
  for (int i = 0; i < shape.count; ++i) {
    if (shape.is_paired) {
      const auto words = d.elements(1, 8).subspan(2 * static_cast<std::size_t>(i));
      data[i] = d.compute(join_words_handler(), Width::kDouble,
                          {d.source(words[0], kF32), d.source(words[1], kF32)});
      continue;
    }
    const ast::Operand& element = d.elements(1, shape.count)[i];
    if (element.kind != ast::Operand::Kind::kSink) data[i] = d.source(element, shape.type);
  }
  emit_access(d, store_handler, vector_store_handler, shape, d.address(0, shape.space), data);
}

// Prefetches and cache policies change nothing that a program can see, and cannot fault.
void decode_hint(Decoder& d) {
  while (!d.take_starting("").empty()) {
  }
  if (d.opcode() == "createpolicy")
    d.emit_copy(d.destination(0, kB64), d.constant(1, Width::kDouble));
}

}  // namespace

bool take_cache_hints(Decoder& decoder) {
  const bool has_policy = decoder.take("L2::cache_hint");
  decoder.take_one_of({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  while (!decoder.take_starting("L1::").empty() || !decoder.take_starting("L2::").empty()) {
  }
  return has_policy;
}

int take_vector_length(Decoder& decoder) {
  return 1 << (decoder.take_one_of({"v2", "v4", "v8"}) + 1);
}

Handler load_handler(Type type, int count) {
  return by_size(type, [&]<class T>(T) {
    return count == 1   ? vectorized<load<T, 1>>()
           : count == 2 ? vectorized<load<T, 2>>()
                        : vectorized<load<T, 4>>();
  });
}

Handler store_handler(Type type, int count) {
  return by_size(type, [&]<class T>(T) {
    return count == 1   ? vectorized<store<T, 1>>()
           : count == 2 ? vectorized<store<T, 2>>()
                        : vectorized<store<T, 4>>();
  });
}

Opcodes memory_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"ld", decode_ld},          {"ldu", decode_ld},
                                        {"st", decode_st},          {"prefetch", decode_hint},
                                        {"prefetchu", decode_hint}, {"applypriority", decode_hint},
                                        {"discard", decode_hint},   {"createpolicy", decode_hint},
                                        {"pmevent", decode_hint}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
