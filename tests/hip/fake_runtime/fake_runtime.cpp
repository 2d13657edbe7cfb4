#include "hip/fake_runtime/fake_runtime.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <utility>

using namespace warpsmith::testing;
using std::size_t;

namespace {

FakeHipState state;
std::deque<int> events;  // The launches before each.
char* last_allocation = nullptr;
size_t last_bytes = 0;

template <class T, class U>
int give(T* out, U value) {
  *out = value;
  return 0;
}

int copy(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return state.sticky_error;
}

}  // namespace

FakeHipState& warpsmith::testing::fake_hip_state() { return state; }

extern "C" {

int hipInit(unsigned) { return 0; }
int hipRuntimeGetVersion(int* version) { return give(version, 60241134); }
const char* hipGetErrorString(int error) { return error == 700 ? "illegal address" : "refused"; }
int hipGetLastError() { return std::exchange(state.last_error, 0); }
int hipGetDeviceCount(int* count) { return give(count, 2); }
int hipGetDevice(int* device) { return give(device, state.current_device); }
int hipSetDevice(int device) { return give(&state.current_device, device); }
int hipDeviceGet(int* device, int index) { return give(device, index); }
int hipDeviceGetName(char* name, int size, int) { return std::snprintf(name, size, "Fake") < 0; }
int hipDeviceTotalMem(size_t* bytes, int) { return give(bytes, 1 << 30); }
int hipDeviceGetAttribute(int* value, int attribute, int) {
  if (attribute == 56 || attribute == 57) return give(value, 1024);  // Threads.
  return give(value, attribute == 74 ? 65536 : attribute);
}
int hipGetDeviceProperties(char* properties, int device) {
  std::snprintf(properties, 256, "a name with gfx in it");
  return std::snprintf(properties + 396, 256, device == 0 ? "gfx906" : "gfx90a:sramecc+:xnack-") <
         0;
}

int hipMalloc(void** pointer, size_t bytes) {
  if (bytes > 1 << 30 || posix_memalign(pointer, 256, bytes) != 0) return state.last_error = 2;
  last_allocation = static_cast<char*>(*pointer);
  last_bytes = bytes;
  return give(&state.allocating_device, state.current_device);
}
int hipFree(void* pointer) {
  std::free(pointer);
  return 0;
}
int hipMemGetInfo(size_t* free, size_t* total) {
  return give(free, 1 << 29) + give(total, 1 << 30);
}
int hipMemGetAddressRange(void** start, size_t* bytes, const char* pointer) {
  if (pointer < last_allocation || pointer >= last_allocation + last_bytes) return 500;
  return give(start, last_allocation) + give(bytes, last_bytes);
}
int hipMemcpyHtoD(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int hipMemcpyDtoH(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int hipMemcpyDtoDAsync(void* to, const void* from, size_t bytes, void*) {
  return copy(to, from, bytes);
}
int hipMemsetD8Async(void* to, unsigned char byte, size_t bytes, void*) {
  return std::memset(to, byte, bytes) == nullptr;
}

int hipModuleLoadData(void** module, const char* code) {
  return give(&state.loaded_code, code) + give(module, &state);
}
int hipModuleGetFunction(void** function, void*, const char*) { return give(function, &state); }
int hipModuleLaunchKernel(void*, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
                          unsigned y, unsigned z, unsigned shared, void* stream, int** arguments,
                          void**) {
  ++state.launches;
  state.shape = {grid_x, grid_y, grid_z, x, y, z, shared};
  state.stream = stream;
  state.first_argument = *arguments[0];
  return give(&state.launching_device, state.current_device);
}

int hipStreamCreateWithFlags(void** stream, unsigned) { return give(stream, &events); }
int hipStreamDestroy(void*) { return 0; }
int hipStreamSynchronize(void*) { return state.sticky_error; }
int hipStreamIsCapturing(void*, int* status) { return give(status, 0); }
int hipThreadExchangeStreamCaptureMode(int*) { return 0; }
int hipEventCreateWithFlags(int** event, unsigned) { return give(event, &events.emplace_back()); }
int hipEventDestroy(int*) { return 0; }
int hipEventRecord(int* event, void*) { return give(event, state.launches); }
int hipEventElapsedTime(float* milliseconds, const int* start, const int* end) {
  return give(milliseconds, (*end - *start) * kFakeLaunchMilliseconds);
}

const char* hiprtcGetErrorString(int) { return "refused"; }
int hiprtcCreateProgram(std::string** program, const char*, const char*, int, void*, void*) {
  return give(program, new std::string);
}
int hiprtcDestroyProgram(std::string** program) {
  delete *program;
  return 0;
}
int hiprtcCompileProgram(std::string* program, int count, const char** options) {
  for (int i = 0; i < count; ++i) program->append(options[i]).append(" ");
  return 0;
}
int hiprtcGetProgramLogSize(std::string*, size_t* size) { return give(size, 0); }
int hiprtcGetProgramLog(std::string*, char*) { return 0; }
int hiprtcGetCodeSize(std::string* program, size_t* size) { return give(size, program->size()); }
int hiprtcGetCode(std::string* program, char* code) {
  return copy(code, program->data(), program->size());
}
}
