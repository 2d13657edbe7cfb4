// What every function of the runtime shares: one lock, errors as exceptions, and handles.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "compat/runtime/types.hpp"

namespace warpsmith::runtime {

// Ends a call with `status`. Few programs check every call, so the user is told too: work that was
// not done is an error, and any other failure that has a reason is a warning.
struct Failure {
  Status status;
  std::string reason;
  bool is_explained = false;  // By a report or a refusal.
};

// Runs `body` under the runtime's lock. What it throws becomes the result and the thread's last
// error.
Status api_call(const std::function<void()>& body, const char* name = __builtin_FUNCTION());
// The function that the program called: "cudaMalloc".
const char* current_call();
// While it is not null, this thread's calls go by that name.
const char*& call_alias();
// What a function returns that the simulator lacks. It says so, and the run counts as incomplete.
Status not_implemented(const char* name);
// "cudaFree" or "hipFree" for "Free", by the maker of the simulated GPU.
std::string api_name(std::string_view name);
Status& last_error();
// "cudaErrorInvalidValue"; null for a number that is no status.
const char* status_name(Status status);
// For what is no call of the program's. This thread may hold the lock already.
void with_lock(const std::function<void()>& body);
// For the program's own callbacks, which may wait for its other threads.
void without_lock(const std::function<void()>& body);

inline void require(bool condition, Status otherwise = Status::kInvalidValue) {
  if (!condition) throw Failure{otherwise};
}

// What a pointer argument points to, which must not be null.
template <class T>
T& at(T* argument) {
  require(argument != nullptr);
  return *argument;
}

template <class T, class Value>
void set_if_wanted(T* argument, Value value) {
  if (argument != nullptr) *argument = value;
}

// Programs call the runtime from their static destructors, so its state is never destroyed.
template <class T>
T& lasting() {
  static T* const kObject = new T;
  return *kObject;
}

Handle new_handle();

// The live objects of one type.
template <class T>
class HandleTable {
 public:
  std::shared_ptr<T> add(T object) {
    object.handle = new_handle();
    std::shared_ptr<T>& slot = objects_[object.handle];
    slot = std::make_shared<T>(std::move(object));
    return slot;
  }
  std::shared_ptr<T> find(Handle handle) const {
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : found->second;
  }
  T& at(Handle handle, Status otherwise = Status::kInvalidResourceHandle) const {
    const std::shared_ptr<T> object = find(handle);
    require(object != nullptr, otherwise);
    return *object;
  }
  void remove(Handle handle) { objects_.erase(handle); }
  void clear() { objects_.clear(); }
  auto begin() const { return objects_.begin(); }
  auto end() const { return objects_.end(); }

 private:
  std::map<Handle, std::shared_ptr<T>> objects_;
};

// Defined in call.cpp, so that every stand-in library sees the same tables.
template <class T>
HandleTable<T>& all();

}  // namespace warpsmith::runtime
