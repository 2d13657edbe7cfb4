#include "sim/ptx/exec/builtins.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/error.hpp"
#include "sim/core/device_printf.hpp"
#include "sim/ptx/exec/access.hpp"
#include "sim/ptx/exec/device_heap.hpp"

namespace warpsmith::sim::ptx {
namespace {

std::atomic<Builtin (*)(std::string_view)> find_provided = nullptr;

// (message, file, line, function, character size)
u64 fail_assertion(const BuiltinCall& call) {
  const auto& arguments = call.arguments;
  call.warp.stop(call.instruction, call.lane, Defect::kAssertion,
                 fmt::format("{}:{}: {}: Assertion `{}` failed", read_string(call, arguments[1]),
                             static_cast<u32>(arguments[2]), read_string(call, arguments[3]),
                             read_string(call, arguments[0])));
}

// They lie one after another, each aligned to its size.
class PackedArguments final : public PrintfArguments {
 public:
  explicit PackedArguments(const BuiltinCall& call) : call_(call), next_(call.arguments[1]) {}

  u64 next(u32 bytes) override {
    const u64 address = align_up(next_, bytes);
    next_ = address + bytes;
    u64 value = 0;
    if (const auto range = locate_range(call_.warp, call_.instruction, call_.lane, Space::kGeneric,
                                        address, bytes, 1, AccessKind::kRead)) {
      std::memcpy(&value, range->host, bytes);
    }
    return value;
  }

  std::string next_string(std::size_t most) override {
    const u64 address = next(sizeof(u64));
    return address == 0 ? "(null)" : read_string(call_, address, most);
  }

 private:
  const BuiltinCall& call_;
  u64 next_;
};

// (format, arguments)
u64 print_formatted(const BuiltinCall& call) {
  if (call.arguments[0] == 0) return ~u64{0};
  PackedArguments arguments(call);
  const Formatted formatted = format_as_printf(read_string(call, call.arguments[0]), arguments);
  print_from_device(formatted.text);
  return formatted.arguments_taken;
}

}  // namespace

Builtin find_builtin(std::string_view name) {
  if (name == "__assertfail") return fail_assertion;
  if (name == "vprintf") return print_formatted;
  if (name == "malloc") return allocate_from_heap;
  if (name == "free") return free_to_heap;
  const auto find = find_provided.load();
  return find != nullptr ? find(name) : nullptr;
}

void provide_builtins(Builtin (*find)(std::string_view name)) { find_provided = find; }

void read_argument(const BuiltinCall& call, int place, std::span<std::byte> value) {
  const Warp& warp = call.warp;
  const std::vector<Slot>& slots = warp.frame->code->calls[call.instruction.offset].arguments;
  if (place >= std::ssize(slots)) warp.illegal(call.instruction, "the call has too few arguments");
  const std::byte* frame = warp.local + u64{warp.local_stride} * call.lane + warp.frame->local_base;
  std::memcpy(value.data(), frame + slots[place].offset,
              std::min<std::size_t>(value.size(), slots[place].bytes));
}

std::byte* access_for_builtin(const BuiltinCall& call, u64 address, u32 bytes, AccessKind kind) {
  constexpr u32 kPiece = 4;
  const auto range = locate_range(call.warp, call.instruction, call.lane, Space::kGeneric, address,
                                  bytes, kPiece, kind);
  if (!range) return nullptr;
  for (u32 done = 0; done < bytes && call.warp.observer != nullptr; done += kPiece) {
    u64 host[kLanes] = {};
    host[call.lane] = reinterpret_cast<u64>(range->host + done);
    call.warp.observer->on_access(
        {{call.warp, call.instruction, lane_bit(call.lane)}, kind, range->target, host, kPiece});
  }
  return range->host;
}

std::string read_string(const BuiltinCall& call, u64 address, std::size_t most) {
  std::string text;
  while (text.size() < most) {
    const auto byte = locate_range(call.warp, call.instruction, call.lane, Space::kGeneric,
                                   address + text.size(), 1, 1, AccessKind::kRead);
    if (!byte || *byte->host == std::byte{0}) break;
    text += static_cast<char>(*byte->host);
  }
  return text;
}

}  // namespace warpsmith::sim::ptx
