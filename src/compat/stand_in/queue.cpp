#include "compat/stand_in/queue.hpp"

#include "api/access.hpp"
#include "compat/runtime/call.hpp"
#include "compat/runtime/findings.hpp"
#include "compat/runtime/streams.hpp"
#include "core/math.hpp"
#include "core/settings.hpp"
#include "device/device.hpp"

namespace warpsmith::stand_in {
namespace {

// Ends a call's work early. Like any kernel's fault, it reaches the program when that next waits.
struct Fault {};

}  // namespace

Queue::Queue(std::uint64_t stream)
    : dnn::Queue(plans(), reinterpret_cast<Stream>(stream)), id_(stream) {}

// The library lets its kernels use any memory on the simulator, but a GPU would not.
void Queue::check_pointer(const void* pointer) const {
  const sim::Memory& memory = sim::machine().memory();
  if (pointer == nullptr || memory.find(pointer) || memory.is_device_address(pointer)) return;
  std::vector<sim::Report> reports{
      {.defect = sim::Defect::kOutOfBounds,
       .message = "a tensor is in plain host memory, which kernels cannot reach"}};
  runtime::record_faults(reports);
  runtime::report(std::move(reports));
  throw Fault{};
}

void Queue::launch(const KernelSpec& kernel, std::int64_t count,
                   std::initializer_list<const void*> pointers, const void* params,
                   std::uint32_t bytes) {
  constexpr std::uint32_t kThreads = 128;
  if (count == 0) return;
  std::vector<KernelArgument> arguments;
  for (const void* const& pointer : pointers) {
    check_pointer(pointer);
    arguments.push_back({static_cast<const void*>(&pointer), sizeof pointer, true});
  }
  arguments.push_back({params, bytes, false});
  Device& device = ApiAccess::device(context());
  const auto blocks = static_cast<std::uint32_t>(ceil_div(count, kThreads));
  device.launch(device.kernel(kernel), {.grid = {blocks}, .block = {kThreads}}, arguments,
                stream());
}

void Queue::fill(void* to, unsigned byte, std::size_t bytes) const {
  runtime::run(runtime::fill_work({to, bytes, byte, 1, bytes, 1}), id_);
}

void Queue::copy_to_device(void* to, const void* from, std::int64_t bytes) const {
  runtime::run(runtime::copy_work(to, from, bytes, runtime::CopyKind::kHostToDevice), id_);
}

void Queue::copy_to_host(void* to, const void* from, std::int64_t bytes) const {
  runtime::run(runtime::copy_work(to, from, bytes, runtime::CopyKind::kDeviceToHost), id_);
}

void* Queue::allocate(std::int64_t bytes) {
  if (bytes == 0) return nullptr;
  Device& device = ApiAccess::device(context());
  void* const data = device.allocate(bytes, "a stand-in's own buffer");
  memory_.emplace_back(data, [&device](void* pointer) { device.release(pointer); });
  return data;
}

const Context& context() {
  static const Context kContext(settings().device.starts_with("sim") ? settings().device : "sim");
  return kContext;
}

dnn::Plans& plans() {
  static auto* const kPlans = new dnn::Plans(context());  // A program's destructors may make calls.
  return *kPlans;
}

void enqueue(Stream stream, std::function<void(Queue&)> body) {
  runtime::submit_for_stand_in(handle_of(stream), [body = std::move(body)](sim::StreamId id) {
    Queue queue(id);
    try {
      body(queue);
    } catch (const Fault&) {
      return;
    }
  });
}

}  // namespace warpsmith::stand_in
