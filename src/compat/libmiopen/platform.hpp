// What differs between the library on a GPU and the stand-in under `warpsmith sim`.
#pragma once

#include <functional>

#include "compat/dnn/plans.hpp"
#include "compat/dnn/queue.hpp"
#include "compat/libmiopen/objects.hpp"

namespace warpsmith::libmiopen {

// Runs `body`, and tells the user why if it throws. A Rejection gives its own status.
miopenStatus_t api_call(const std::function<void()>& body, const char* name = __builtin_FUNCTION());

dnn::Plans& plans_of_current_device();

// Has `body` queue its work on the handle's stream. It may be called later, or many times.
void submit(miopenHandle& handle, std::function<void(dnn::Queue&)> body);

// A number that the call takes from the host's memory.
float scalar(const void* pointer, const char* name, DataType type = DataType::kFp32);

}  // namespace warpsmith::libmiopen
