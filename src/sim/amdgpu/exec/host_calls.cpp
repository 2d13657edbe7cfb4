#include "sim/amdgpu/exec/host_calls.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "core/error.hpp"
#include "sim/amdgpu/exec/wave.hpp"
#include "sim/core/device_printf.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

// A wave holds one only within a time slice, so this is enough for as many host threads.
constexpr u64 kPackets = 1024;
constexpr u32 kPrintService = 2;
constexpr u32 kMemoryService = 3;

struct Header {
  u64 next;
  Lanes lanes;
  u32 service;
  u32 is_pending;
};

// The first word of each piece of a message.
enum : u64 { kBegins = 1, kEnds = 2 };
constexpr int kLengthShift = 5;
constexpr int kNumberShift = 8;

// A number takes a word, and a string as many as its bytes need.
class MessageArguments final : public PrintfArguments {
 public:
  explicit MessageArguments(std::span<const u64> words) : words_(words) {}

  u64 next(u32 /*bytes*/) override {
    if (words_.empty()) return 0;
    return std::exchange(words_, words_.subspan(1)).front();
  }

  std::string next_string(std::size_t /*most*/) override {
    std::string_view text(reinterpret_cast<const char*>(words_.data()), words_.size_bytes());
    text = text.substr(0, text.find('\0'));
    words_ = words_.subspan(std::min(words_.size(), text.size() / sizeof(u64) + 1));
    return std::string(text);
  }

 private:
  std::span<const u64> words_;
};

// Returns what printf does.
u64 print(Wave& wave, std::span<const u64> message) {
  MessageArguments arguments(message);
  const bool is_error = (arguments.next(sizeof(u64)) & 1) != 0;
  const std::string text =
      format_as_printf(arguments.next_string(std::string::npos), arguments).text;
  // A failed assert prints in every lane and then traps, and the report of that has its text.
  if (is_error && text.find("ssertion") != std::string::npos) {
    if (wave.last_error.empty()) wave.last_error = text;
  } else if (is_error) {
    std::fputs(text.c_str(), stderr);
  } else {
    print_from_device(text);
  }
  return text.size();
}

}  // namespace

// A packet's name is its index, under a tag that keeps it from being zero.
struct HostCalls::Shared {
  Header* headers_address;
  void* payloads_address;
  void* doorbell_address;
  u64 free_stack;
  u64 ready_stack;
  u64 index_mask;
  struct {
    u64 kind;
    u64 value;
    u64* mailbox_address;  // Without one, the device does not interrupt.
    u64 event;
    u64 mailbox;
  } doorbell;
  Header headers[kPackets];
  u64 payloads[kPackets][kLanes][8];
};

HostCalls::~HostCalls() {
  if (buffer_ != nullptr) memory_.release(buffer_);
}

void HostCalls::open() {
  if (buffer_ != nullptr) return;
  buffer_ = static_cast<Shared*>(
      memory_.allocate(sizeof(Shared), MemoryKind::kVariable, "the buffer of printf"));
  Shared& shared = *buffer_;
  shared.headers_address = shared.headers;
  shared.payloads_address = shared.payloads;
  shared.doorbell_address = &shared.doorbell;
  shared.doorbell = {.kind = 1, .mailbox_address = &shared.doorbell.mailbox, .event = 1};
  shared.index_mask = kPackets - 1;
  shared.free_stack = kPackets;
  shared.ready_stack = 0;
  for (u64 index = 0; index < kPackets; ++index)
    shared.headers[index] = {index + 1 < kPackets ? kPackets + index + 1 : 0};
}

void HostCalls::serve(Wave& wave) {
  // Another thread's wave may have pushed its packet, and not yet have rung.
  const std::lock_guard lock(mutex_);
  u64 name = std::atomic_ref(buffer_->ready_stack).exchange(0);
  for (u64 served = 0; name != 0 && served < kPackets; ++served) {
    const u64 index = name % kPackets;
    Header& header = buffer_->headers[index];
    name = header.next;
    if (header.service != kPrintService) {
      throw bad_input("it asks the host for service {}{}, which is not supported", header.service,
                      header.service == kMemoryService ? ", as a kernel's malloc does" : "");
    }
    for (const int lane : each_lane(header.lanes))
      continue_message(wave, buffer_->payloads[index][lane]);
    std::atomic_ref(header.is_pending).store(0);
  }
  ++wave.worker->effects;
}

void HostCalls::continue_message(Wave& wave, std::span<u64, 8> slot) {
  const u64 descriptor = slot[0];
  const u64 number = (descriptor & kBegins) != 0 ? ++last_message_ : descriptor >> kNumberShift;
  std::vector<u64>& message = messages_[number];
  const auto words = slot.subspan(1, descriptor >> kLengthShift & 7);
  message.insert(message.end(), words.begin(), words.end());
  slot[0] = number << kNumberShift | (descriptor & 0xFF & ~kBegins);
  if ((descriptor & kEnds) == 0) return;
  slot[0] = print(wave, message);
  messages_.erase(number);
}

}  // namespace warpsmith::sim::amdgpu
