#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "sim/core/simd.hpp"
#include "sim/ptx/exec/access.hpp"
#include "sim/ptx/exec/instructions/memory.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/reals.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;
using enum AtomicOperation;

template <class T>
T combine_reals(AtomicOperation operation, T a, T b) {
  return operation == kAdd   ? canonical(a + b)
         : operation == kMin ? extreme<false>(a, b)
                             : extreme<true>(a, b);
}

template <class Format>
u32 combine_halves(AtomicOperation operation, u32 a, u32 b) {
  const auto half = [&](int shift) {
    return Format::narrow(
               combine_reals(operation, Format::widen(a >> shift), Format::widen(b >> shift)))
           << shift;
  };
  return half(0) | half(16);
}

template <class T>
T combine(const AtomicUpdate& update, Space space, T old, T operand, T replacement) {
  const AtomicOperation operation = update.operation;
  if (operation == kExchange) return operand;
  if (operation == kCompareAndSwap) return old == operand ? replacement : old;
  if (is_half(update.type)) {
    return (is_bfloat(update.type) ? combine_halves<Bf16> : combine_halves<Fp16>)(operation, old,
                                                                                  operand);
  }
  if (update.type == kF64) {
    return std::bit_cast<u64>(combine_reals(operation, std::bit_cast<double>(u64{old}),
                                            std::bit_cast<double>(u64{operand})));
  }
  if (update.type == kF32) {
    // The adders of the L2 cache flush subnormals.
    const auto flush = [&](float x) { return space == Space::kShared ? x : flush_subnormal(x); };
    const auto real = [&](T bits) { return flush(std::bit_cast<float>(static_cast<u32>(bits))); };
    return std::bit_cast<u32>(flush(combine_reals(operation, real(old), real(operand))));
  }
  using Signed = std::make_signed_t<T>;
  const bool less = is_signed(update.type) ? static_cast<Signed>(old) < static_cast<Signed>(operand)
                                           : old < operand;
  switch (operation) {
    case kAdd: return old + operand;
    case kMin: return less ? old : operand;
    case kMax: return less ? operand : old;
    case kAnd: return old & operand;
    case kOr: return old | operand;
    case kXor: return old ^ operand;
    case kInc: return old >= operand ? 0 : old + 1;
    default: return old == 0 || old > operand ? operand : old - 1;
  }
}

template <class T>
T update_in_place(const AtomicUpdate& update, void* host, Space space, T operand, T replacement) {
  T& place = *static_cast<T*>(host);
  if (space == Space::kShared)
    return std::exchange(place, combine(update, space, place, operand, replacement));
  const std::atomic_ref<T> shared(place);
  if (update.operation == kAdd && !is_float(update.type)) return shared.fetch_add(operand);
  T old = shared.load();
  while (!shared.compare_exchange_weak(old, combine(update, space, old, operand, replacement))) {
  }
  return old;
}

struct AtomicMode {
  AtomicUpdate update;
  u16 count;
};

// An update that changes nothing may be part of a wait; one that does may end somebody's.
void note_outcome(Warp& warp, const Instruction& in, const Located& located, bool changed) {
  if (changed) {
    warp.worker->effects += located.space != Space::kShared;
  } else if (located.lanes != 0) {
    warp.note_poll(in, reinterpret_cast<const void*>(located.host[first_lane(located.lanes)]),
                   false);
    warp.worker->global_polls += located.space != Space::kShared;
  }
}

// The list holds, for each element, its result, its operand and its replacement.
void run_atomic(Warp& warp, const Instruction& in) {
  const auto [update, count] = std::bit_cast<AtomicMode>(in.mode);
  const u32 size = size_of(update.type);
  Located located;
  locate(warp, in, {in.space, in.op[0], 0, size * count, AccessKind::kAtomic, warp.active},
         located);
  bool changed = false;
  const auto run = [&]<class T>(T) {
    for (u32 i = 0; i < count; ++i) {
      const Operand* list = warp.operand_list(in) + 3 * i;
      for (const int lane : each_lane(warp.active)) {
        void* host = reinterpret_cast<void*>(located.host[lane] + i * size);
        const u64 old = update.apply(host, located.space, warp.values<T>(list[1])[lane],
                                     warp.values<T>(list[2])[lane]);
        changed = changed || std::memcmp(host, &old, size) != 0;
        warp.values<T>(list[0])[lane] = static_cast<T>(old);
      }
    }
  };
  size == 8 ? run(u64{}) : run(u32{});
  note_outcome(warp, in, located, changed);
}

// The same for one word, with the operation known to the compiler.
template <AtomicOperation kOperation, Type kType>
[[gnu::flatten]] void run_on_word(Warp& warp, const Instruction& in) {
  constexpr AtomicUpdate kUpdate{kOperation, kType};
  Located located;
  locate(warp, in, {in.space, in.op[0], 0, sizeof(u32), AccessKind::kAtomic, warp.active}, located);
  u32* results = warp.values<u32>(warp.operand_list(in)[0]);
  const u32* operands = warp.values<u32>(warp.operand_list(in)[1]);
  u32 changes = 0;
  const auto run = [&](Space space) {
    for (const int lane : each_lane(warp.active)) {
      const u32 operand = operands[lane];
      const u32 old = results[lane] =
          update_in_place(kUpdate, reinterpret_cast<void*>(located.host[lane]), space, operand, 0U);
      changes |= old ^ combine(kUpdate, space, old, operand, 0U);
    }
  };
  located.space == Space::kShared ? run(Space::kShared) : run(Space::kGlobal);
  note_outcome(warp, in, located, changes != 0);
}

Handler atomic_handler(AtomicMode mode) {
  const auto [operation, type] = mode.update;
  if (mode.count != 1 || size_of(type) != 4 || is_half(type)) return run_atomic;
  if (type == kF32) return operation == kAdd ? run_on_word<kAdd, kF32> : run_atomic;
  switch (operation) {
    case kAdd: return run_on_word<kAdd, kU32>;
    case kOr: return run_on_word<kOr, kU32>;
    case kMin: return is_signed(type) ? run_on_word<kMin, kS32> : run_on_word<kMin, kU32>;
    case kMax: return is_signed(type) ? run_on_word<kMax, kS32> : run_on_word<kMax, kU32>;
    default: return run_atomic;
  }
}

// Exchange, or compare and swap, of 128 bits: two elements that change together.
void run_wide_atomic(Warp& warp, const Instruction& in) {
  static std::mutex mutex;
  const bool compares = std::bit_cast<AtomicMode>(in.mode).update.operation == kCompareAndSwap;
  Located located;
  locate(warp, in, {in.space, in.op[0], 0, 16, AccessKind::kAtomic, warp.active}, located);
  const Operand* list = warp.operand_list(in);
  const std::lock_guard lock(mutex);
  bool changed = false;
  for (const int lane : each_lane(warp.active)) {
    const auto both = [&](int role) {
      return std::array{warp.values<u64>(list[role])[lane], warp.values<u64>(list[3 + role])[lane]};
    };
    auto& place = *reinterpret_cast<std::array<u64, 2>*>(located.host[lane]);
    const auto old = place;
    if (!compares || old == both(1)) place = both(compares ? 2 : 1);
    changed |= place != old;
    for (int i = 0; i < 2; ++i) warp.values<u64>(list[3 * i])[lane] = old[i];
  }
  note_outcome(warp, in, located, changed);
}

void decode_atomic(Decoder& d) {
  if (d.take("async")) return decode_async_store(d, true);
  const int address = d.opcode() == "atom" ? 1 : 0;
  AtomicMode mode{.count = static_cast<u16>(take_vector_length(d))};
  mode.update = AtomicUpdate::take(d);
  const bool wide = mode.update.type == kB128;
  if (wide) mode = {{mode.update.operation, kB64}, 2};
  const Type type = mode.update.type;
  if (size_of(type) * mode.count > 16) d.refuse("it is wider than 128 bits");
  const Space space = d.take_space();
  Order order = Order::kRelaxed;
  Scope scope = Scope::kDevice;
  const bool is_system_wide = d.take("sys");
  d.take_ordering(order, scope);
  take_cache_hints(d);
  std::vector<Operand> list;
  for (int i = 0; i < mode.count; ++i) {
    const auto element = [&](int place) -> const ast::Operand& {
      return d.elements(place, mode.count)[i];
    };
    list.push_back(address == 1 ? d.destination(element(0), type) : d.temporary(width_of(type)));
    list.push_back(d.source(element(address + 1), type));
    list.push_back(mode.update.operation == kCompareAndSwap ? d.source(element(address + 2), type)
                                                            : Operand{});
  }
  Instruction& in =
      d.emit(wide ? run_wide_atomic : atomic_handler(mode), {d.address_value(address, space)});
  in.mode = std::bit_cast<u32>(mode);
  in.space = space;
  in.order = order;
  in.scope = scope;
  in.is_system_wide = is_system_wide;
  d.attach(std::move(list));
}

}  // namespace

AtomicUpdate AtomicUpdate::take(Decoder& decoder, bool has_type) {
  const int operation =
      decoder.take_one_of({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  if (operation < 0) decoder.refuse("it names no operation");
  decoder.take("noftz");
  if (!has_type) return {static_cast<AtomicOperation>(operation), kB32};
  return {static_cast<AtomicOperation>(operation),
          decoder.take_type_of({kB16, kB32, kB64, kB128, kU32, kU64, kS32, kS64, kF32, kF64, kF16,
                                kF16x2, kBf16, kBf16x2})};
}

u64 AtomicUpdate::apply(void* host, Space space, u64 operand, u64 replacement) const {
  if (width_of(type) == Width::kDouble)
    return update_in_place<u64>(*this, host, space, operand, replacement);
  if (type == kB16 || type == kF16 || type == kBf16)
    return update_in_place<u16>(*this, host, space, operand, replacement);
  return update_in_place<u32>(*this, host, space, operand, replacement);
}

Opcodes atomic_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"atom", decode_atomic}, {"red", decode_atomic}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
