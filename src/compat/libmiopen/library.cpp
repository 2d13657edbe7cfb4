// Handles, versions, error texts, and the functions that are not implemented.
#include "compat/libmiopen/arguments.hpp"

namespace warpsmith::libmiopen {
namespace {

Scratch::Allocator allocator_of(const Context& context) {
  return [&context](std::int64_t bytes) { return context.allocate(bytes); };
}

void create_handle(miopenHandle_t* result, miopenAcceleratorQueue_t stream) {
  miopenHandle handle{&plans_of_current_device(), stream};
  handle.scratch.set_allocator(allocator_of(handle.plans->context()));
  create(result, std::move(handle));
}

miopenStatus_t refuse(const char* name) {
  return api_call([] { throw not_implemented("Warpsmith's MIOpen does not implement it"); }, name);
}

}  // namespace

extern "C" {

const char* miopenGetErrorString(miopenStatus_t status) {
  constexpr std::array kNames{"miopenStatusSuccess",        "miopenStatusNotInitialized",
                              "miopenStatusInvalidValue",   "miopenStatusBadParm",
                              "miopenStatusAllocFailed",    "miopenStatusInternalError",
                              "miopenStatusNotImplemented", "miopenStatusUnknownError",
                              "miopenStatusUnsupportedOp",  "miopenStatusGpuOperationsSkipped",
                              "miopenStatusVersionMismatch"};
  return status >= 0 && status < std::ssize(kNames) ? kNames[status] : "Unknown error status";
}

// That of the release whose behaviour this follows.
miopenStatus_t miopenGetVersion(std::size_t* major, std::size_t* minor, std::size_t* patch) {
  return api_call([&] {
    set_if_wanted(major, 3);
    set_if_wanted(minor, 3);
    set_if_wanted(patch, 0);
  });
}

miopenStatus_t miopenCreate(miopenHandle_t* handle) {
  return api_call([&] { create_handle(handle, nullptr); });
}

miopenStatus_t miopenCreateWithStream(miopenHandle_t* handle, miopenAcceleratorQueue_t stream) {
  return api_call([&] { create_handle(handle, stream); });
}

miopenStatus_t miopenDestroy(miopenHandle_t handle) {
  return api_call([&] { destroy(handle); });
}

miopenStatus_t miopenSetStream(miopenHandle_t handle, miopenAcceleratorQueue_t stream) {
  return api_call([&] { live(handle, "the handle").stream = stream; });
}

miopenStatus_t miopenGetStream(miopenHandle_t handle, miopenAcceleratorQueue_t* stream) {
  return api_call([&] { *non_null(stream, "the result") = live(handle, "the handle").stream; });
}

miopenStatus_t miopenSetAllocator(miopenHandle_t handle, miopenAllocatorFunction allocator,
                                  miopenDeallocatorFunction deallocator, void* context) {
  return api_call([&] {
    miopenHandle& held = live(handle, "the handle");
    if ((allocator == nullptr) != (deallocator == nullptr))
      throw bad_parameter("only one of the allocator and the deallocator is null");
    if (allocator == nullptr)
      return held.scratch.set_allocator(allocator_of(held.plans->context()));
    held.scratch.set_allocator([=](std::int64_t bytes) {
      void* const memory = allocator(context, bytes);
      if (memory == nullptr) {
        throw stand_in::rejection(miopenStatusAllocFailed,
                                  "the program's allocator has no {} bytes", bytes);
      }
      return std::shared_ptr<void>(memory, [=](void* old) { deallocator(context, old); });
    });
  });
}

miopenStatus_t miopenEnableProfiling(miopenHandle_t handle, bool enable) {
  return api_call([&] {
    live(handle, "the handle");
    if (enable) throw not_implemented("calls are not timed; use HIP's events, or WARPSMITH_TRACE");
  });
}

// The caller's arguments are never read, so one signature serves all.
#define MISSING(name) \
  miopenStatus_t name() { return refuse(#name); }
#include "compat/libmiopen/missing.def"
#undef MISSING

}  // extern "C"
}  // namespace warpsmith::libmiopen
