#include "compat/cuda/cudart/device_runtime.hpp"

#include <cstring>

#include "compat/cuda/cudart/export.hpp"
#include "compat/runtime/child_work.hpp"
#include "compat/runtime/code.hpp"
#include "compat/runtime/device.hpp"
#include "compat/runtime/findings.hpp"
#include "compat/runtime/graph.hpp"
#include "core/error.hpp"
#include "sim/ptx/decode/program.hpp"
#include "sim/ptx/exec/access.hpp"
#include "sim/ptx/exec/builtins.hpp"
#include "sim/ptx/exec/device_heap.hpp"

namespace warpsmith::cudart {

CUDART_EXPORT const char* cudaGetErrorName(Status status);
CUDART_EXPORT const char* cudaGetErrorString(Status status);

namespace {

constexpr int kPendingLaunchLimit = 4;  // A cudaLimit.
constexpr std::size_t kLargestParameters = 32764;

// One thread's call.
class DeviceCall {
 public:
  DeviceCall(const sim::ptx::BuiltinCall& call, ChildQueue& queue, bool is_per_thread)
      : call_(call), queue_(queue), grid_(call.warp.grid()), is_per_thread_(is_per_thread) {}

  // A failure becomes the thread's last error. Few kernels look at that, so it is reported too.
  std::uint64_t run(void (DeviceCall::*function)()) {
    try {
      (this->*function)();
    } catch (const Failure& failure) {
      queue_.last_errors[thread()] = failure.status;
      if (!returns_pointer_) result_ = static_cast<std::uint64_t>(failure.status);
      if (!failure.is_explained && !failure.reason.empty()) {
        call_.warp.report(call_.instruction, call_.lane, sim::Defect::kBadCall, failure.reason);
      }
    }
    return result_;
  }

  // (kernel, grid, block, shared bytes)
  void open_launch() {
    returns_pointer_ = true;
    const Function& function = kernel(0);
    open_buffer(function.kernel().parameter_bytes, {&function, shape(1)});
  }
  // (parameters, stream)
  void launch_opened() { launch_from(0, nullptr, 1); }
  // (alignment, bytes)
  void open_parameters() {
    returns_pointer_ = true;
    require(word(1) <= kLargestParameters);
    open_buffer(word(1), {});
  }
  // (kernel, parameters, grid, block, shared bytes, stream)
  void launch() {
    const ChildQueue::OpenLaunch given{&kernel(0), shape(2)};
    launch_from(1, &given, 5);
  }

  void create_stream() {
    if (word(1) != kStreamNonBlocking) refuse_flags("a stream", "cudaStreamNonBlocking");
    answer(*queue_.streams.insert(new_handle()).first);
  }
  void create_event() {
    if ((word(1) & kEventDisableTiming) == 0) refuse_flags("an event", "cudaEventDisableTiming");
    answer(*queue_.events.insert(new_handle()).first);
  }
  void destroy_stream() { queue_.streams.erase(own(queue_.streams, 0, "stream")); }
  void destroy_event() { queue_.events.erase(own(queue_.events, 0, "event")); }
  void record_event() { submit(1, EventRecord{own(queue_.events, 0, "event")}); }
  void wait_for_event() { submit(0, EventWait{own(queue_.events, 1, "event")}); }

  // (to, from, bytes, kind, stream)
  void copy() { submit(4, rows(pointer(0), word(2), pointer(1), word(2), {word(2), 1, 1})); }
  // (to, pitch, from, pitch, width, height, kind, stream)
  void copy_rows() {
    submit(7, rows(pointer(0), word(1), pointer(2), word(3), {word(4), word(5), 1}));
  }
  // (parameters, stream)
  void copy_planes() {
    CopyParameters parameters{};
    std::memcpy(&parameters, reach(0, sizeof parameters, sim::AccessKind::kRead),
                sizeof parameters);
    submit(1, parameters);
  }
  // (to, value, bytes, stream)
  void fill() { submit(3, FillParameters{pointer(0), word(2), value<unsigned>(1), 1, word(2), 1}); }
  // (to, pitch, value, width, height, stream)
  void fill_rows() {
    submit(5, FillParameters{pointer(0), word(1), value<unsigned>(2), 1, word(3), word(4)});
  }
  // (to, value, extent, stream)
  void fill_planes() {
    const auto to = value<PitchedPointer>(0);
    const auto extent = value<Size3>(2);
    for (std::size_t z = 0; z < extent.z; ++z) {
      submit(3, FillParameters{static_cast<std::byte*>(to.data) + z * to.height * to.pitch,
                               to.pitch, value<unsigned>(1), 1, extent.x, extent.y});
    }
  }

  void allocate() {
    const std::uint64_t address =
        sim::ptx::allocate_from_heap({call_.warp, call_.instruction, call_.lane, {word(1)}});
    answer(address);
    require(address != 0, Status::kMemoryAllocation);
  }
  void free() { sim::ptx::free_to_heap(call_); }

  void set_condition() {
    const std::shared_ptr<Condition> condition = all<Condition>().find(Handle{word(0)});
    if (!condition)
      throw Failure{Status::kInvalidValue, fmt::format("{:#x} is no graph's condition", word(0))};
    condition->value = value<unsigned>(1);
  }

  void peek_at_error() {
    const auto found = queue_.last_errors.find(thread());
    if (found != queue_.last_errors.end()) result_ = static_cast<std::uint64_t>(found->second);
  }
  void take_error() {
    peek_at_error();
    queue_.last_errors.erase(thread());
  }
  void error_name() { return_text(cudaGetErrorName(value<Status>(0))); }
  void error_text() { return_text(cudaGetErrorString(value<Status>(0))); }

  template <int kAnswer>
  void constant() {
    answer(kAnswer);
  }
  void version() { answer(runtime_version()); }
  void cache_config() { answer(device_settings().cache_config); }
  void limit() { answer(limit_of(value<int>(1))); }
  void attribute() {
    require_device(value<int>(2));
    answer(static_cast<int>(device_attribute(value<int>(1))));
  }
  void function_attributes() { answer(attributes_of(kernel(1))); }
  void occupancy() { answer(resident_blocks_per_sm(kernel(1), value<int>(2), word(3))); }

 private:
  template <class T>
  T value(int place) const {
    T result{};
    sim::ptx::read_argument(call_, place, std::as_writable_bytes(std::span(&result, 1)));
    return result;
  }
  std::uint64_t word(int place) const { return call_.arguments[place]; }
  void* pointer(int place) const { return reinterpret_cast<void*>(word(place)); }
  LaunchConfig shape(int place) const {
    return {value<Dim3>(place), value<Dim3>(place + 1), word(place + 2)};
  }

  std::uint64_t block() const {
    const sim::Block& own = call_.warp.block;
    return own.cluster.number * own.cluster.blocks.size() + own.rank;
  }
  std::uint64_t thread() const {
    return block() * grid_.block_size.count() +
           static_cast<unsigned>(call_.warp.index * sim::ptx::kLanes + call_.lane);
  }

  std::byte* reach(int place, std::uint32_t bytes, sim::AccessKind kind) const {
    std::byte* host = sim::ptx::access_for_builtin(call_, word(place), bytes, kind);
    if (host == nullptr) throw Failure{.status = Status::kInvalidValue, .is_explained = true};
    return host;
  }
  // Through the first argument.
  template <class T>
  void answer(const T& value) const {
    std::memcpy(reach(0, sizeof value, sim::AccessKind::kWrite), &value, sizeof value);
  }

  void* allocate_for_grid(std::size_t bytes, sim::MemoryKind kind, const char* label) const {
    void* data = grid_.memory.allocate(std::max<std::int64_t>(static_cast<std::int64_t>(bytes), 1),
                                       kind, label);
    grid_.add_late_region(grid_.memory.find(data));
    return data;
  }

  void return_text(const char* text) {
    void*& copy = queue_.texts[text];
    if (copy == nullptr) {
      const std::size_t bytes = std::strlen(text) + 1;
      copy = std::memcpy(allocate_for_grid(bytes, sim::MemoryKind::kConstant, "an error's text"),
                         text, bytes);
    }
    result_ = reinterpret_cast<std::uint64_t>(copy);
  }

  const Function& kernel(int place) const {
    const std::string_view name = call_.warp.program.kernel_name_at(word(place));
    if (name.empty()) {
      throw Failure{Status::kInvalidDeviceFunction, fmt::format("{:#x} is no kernel", word(place))};
    }
    return queue_.parent->image->function_named(name);
  }

  [[noreturn]] void refuse_flags(std::string_view object, std::string_view flag) const {
    throw Failure{
        Status::kInvalidValue,
        fmt::format("a kernel creates {} with flags {}; it needs {}", object, word(1), flag)};
  }

  Handle own(const std::set<Handle>& live, int place, std::string_view what) const {
    if (live.contains(Handle{word(place)})) return Handle{word(place)};
    throw Failure{Status::kInvalidValue,
                  fmt::format("{:#x} is no {} that this grid has created", word(place), what)};
  }

  ChildStream stream(int place) const {
    using enum ChildStream::Kind;
    switch (word(place)) {
      case 0:
        return is_per_thread_ ? ChildStream{kOfThread, thread()} : ChildStream{kOfBlock, block()};
      case 1: return {kOfBlock, block()};
      case 2: return {kOfThread, thread()};
      case 3: return {kTail};
      case 4: return {kFireAndForget, queue_.entries.size()};
      default: return {kNamed, static_cast<std::uint64_t>(own(queue_.streams, place, "stream"))};
    }
  }

  void submit(int stream_place, Work work) {
    queue_.entries.push_back({stream(stream_place), std::move(work)});
  }

  static CopyParameters rows(void* to, std::size_t to_pitch, void* from, std::size_t from_pitch,
                             Size3 extent) {
    return {{.memory = {from, from_pitch, extent.x, extent.y}},
            {.memory = {to, to_pitch, extent.x, extent.y}},
            extent,
            CopyKind::kDeviceToDevice};
  }

  void open_buffer(std::size_t bytes, const ChildQueue::OpenLaunch& launch) {
    void* buffer = allocate_for_grid(bytes, sim::MemoryKind::kVariable, "a launch's parameters");
    queue_.open_launches[buffer] = launch;
    result_ = reinterpret_cast<std::uint64_t>(buffer);
  }

  void launch_from(int buffer_place, const ChildQueue::OpenLaunch* given, int stream_place) {
    std::vector<std::byte> bytes;
    ChildQueue::OpenLaunch launch;
    if (auto opened = queue_.open_launches.extract(pointer(buffer_place))) {
      const auto* data = static_cast<const std::byte*>(opened.key());
      bytes.assign(data, data + grid_.memory.find(data)->bytes);
      grid_.close_region(word(buffer_place));
      grid_.memory.release(opened.key());
      launch = opened.mapped();
    }
    if (given != nullptr) launch = *given;
    if (launch.function == nullptr || bytes.size() < launch.function->kernel().parameter_bytes) {
      throw Failure{Status::kInvalidValue,
                    "the launch's parameters are in no buffer made for them"};
    }
    std::vector<void*> arguments;
    for (const sim::Parameter& parameter : launch.function->kernel().parameters) {
      arguments.push_back(&bytes[parameter.offset]);
      if (parameter.bytes == sizeof(void*)) check_pointer(arguments.back(), arguments.size());
    }
    KernelWork work = kernel_work(launch.function, launch.config, arguments.data());
    count_pending(stream(stream_place));
    submit(stream_place, std::move(work));
  }

  // The child would find its own memory there.
  void check_pointer(const void* argument, std::size_t number) const {
    std::uint64_t address = 0;
    std::memcpy(&address, argument, sizeof address);
    const bool is_shared = address >> 32 == sim::ptx::kSharedWindow >> 32;
    if (!is_shared && address >> 32 != sim::ptx::kLocalWindow >> 32) return;
    call_.warp.report(call_.instruction, call_.lane, sim::Defect::kBadCall,
                      fmt::format("argument {} of a launch points into its parent's {} memory",
                                  number, is_shared ? "shared" : "local"));
  }

  // Tail launches are surely pending. How many of the others are depends on a GPU's timing.
  void count_pending(const ChildStream& to) {
    const std::uint64_t most = limit_of(kPendingLaunchLimit);
    const auto excess = [&] {
      return fmt::format(
          "{} makes more than {} launches, which is the "
          "cudaLimitDevRuntimePendingLaunchCount",
          sim::demangle(queue_.parent->name), most);
    };
    if (to.kind == ChildStream::Kind::kTail && ++queue_.tail_launches > most) {
      throw Failure{Status::kLaunchPendingCountExceeded, excess()};
    }
    if (queue_.launches++ == most) warn(excess() + "; on a GPU the rest may fail");
  }

  const sim::ptx::BuiltinCall& call_;
  ChildQueue& queue_;
  sim::Grid& grid_;
  bool is_per_thread_;
  bool returns_pointer_ = false;
  std::uint64_t result_ = 0;
};

template <void (DeviceCall::*kFunction)(), bool kIsPerThread>
std::uint64_t device_builtin(const sim::ptx::BuiltinCall& call) {
  ChildQueue* queue = child_queue();
  if (queue == nullptr) throw bad_input("only a program's own kernels can call the device runtime");
  const std::lock_guard lock(queue->mutex);
  return DeviceCall(call, *queue, kIsPerThread).run(kFunction);
}

template <bool kIsPerThread>
sim::ptx::Builtin device_function_named(std::string_view name) {
#define PROVIDE(spelling, function) \
  if (name == #spelling) return device_builtin<&DeviceCall::function, kIsPerThread>
  PROVIDE(GetParameterBufferV2, open_launch);
  PROVIDE(LaunchDeviceV2, launch_opened);
  PROVIDE(GetParameterBuffer, open_parameters);
  PROVIDE(LaunchDevice, launch);
  PROVIDE(StreamCreateWithFlags, create_stream);
  PROVIDE(StreamDestroy, destroy_stream);
  PROVIDE(StreamWaitEvent, wait_for_event);
  PROVIDE(EventCreateWithFlags, create_event);
  PROVIDE(EventRecord, record_event);
  PROVIDE(EventRecordWithFlags, record_event);
  PROVIDE(EventDestroy, destroy_event);
  PROVIDE(MemcpyAsync, copy);
  PROVIDE(Memcpy2DAsync, copy_rows);
  PROVIDE(Memcpy3DAsync, copy_planes);
  PROVIDE(MemsetAsync, fill);
  PROVIDE(Memset2DAsync, fill_rows);
  PROVIDE(Memset3DAsync, fill_planes);
  PROVIDE(Malloc, allocate);
  PROVIDE(Free, free);
  PROVIDE(GraphSetConditional, set_condition);
  PROVIDE(GetLastError, take_error);
  PROVIDE(PeekAtLastError, peek_at_error);
  PROVIDE(GetErrorName, error_name);
  PROVIDE(GetErrorString, error_text);
  PROVIDE(GetDevice, constant<0>);
  PROVIDE(GetDeviceCount, constant<1>);
  PROVIDE(DeviceGetSharedMemConfig, constant<1>);
  PROVIDE(DeviceGetCacheConfig, cache_config);
  PROVIDE(DeviceGetLimit, limit);
  PROVIDE(DeviceGetAttribute, attribute);
  PROVIDE(RuntimeGetVersion, version);
  PROVIDE(FuncGetAttributes, function_attributes);
  PROVIDE(OccupancyMaxActiveBlocksPerMultiprocessor, occupancy);
  PROVIDE(OccupancyMaxActiveBlocksPerMultiprocessorWithFlags, occupancy);
#undef PROVIDE
  return nullptr;
}

}  // namespace

// Compilers use the first prefix, and hand-written code the second.
sim::ptx::Builtin find_device_function(std::string_view name) {
  constexpr std::string_view kPerThread = "_ptsz";
  for (const std::string_view prefix : {"__cudaCDP2", "cuda"}) {
    if (!name.starts_with(prefix)) continue;
    name.remove_prefix(prefix.size());
    if (!name.ends_with(kPerThread)) return device_function_named<false>(name);
    return device_function_named<true>(name.substr(0, name.size() - kPerThread.size()));
  }
  return nullptr;
}

}  // namespace warpsmith::cudart
