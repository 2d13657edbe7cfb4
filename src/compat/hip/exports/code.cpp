// What clang's start-up code registers, modules loaded at run time, and their launches.
#include <algorithm>
#include <array>
#include <cstring>

#include "compat/hip/bundle.hpp"
#include "compat/hip/code_image.hpp"
#include "compat/hip/exports/export.hpp"
#include "compat/runtime/findings.hpp"
#include "compat/runtime/streams.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "sim/amdgpu/load/code_object.hpp"
#include "sim/machine.hpp"

namespace warpsmith::hip_runtime {

struct BundleWrapper {
  static constexpr unsigned kMagic = 0x48495046;

  unsigned magic;
  unsigned version;
  const void* bundle;
};

struct FunctionAttributes {
  int binary_version;
  int cache_mode;
  std::size_t constant_bytes;
  std::size_t local_bytes;
  int max_dynamic_shared_bytes;
  int max_threads;
  int registers;
  int shared_carveout;
  int ptx_version;
  std::size_t shared_bytes;
};

namespace {

Image& image_of(Handle library) { return *all<Library>().at(library).image; }

Handle add_library(std::unique_ptr<CodeImage> image) {
  choose_gpu_for(image->targets());
  return all<Library>().add({.image = std::move(image)})->handle;
}

Handle load_library(std::string name, std::string code) {
  auto image = std::make_unique<CodeImage>(name, std::move(code));
  try {
    choose_gpu_for(image->targets());
  } catch (const Error& error) {
    refuse(fmt::format("cannot load the GPU code of {}: {}", name, error.what()));
    throw Failure{Status::kInvalidKernelImage};
  }
  image->module();
  return add_library(std::move(image));
}

// `extra` is a list of keys and values, which may give all the arguments in one buffer.
std::vector<std::byte> buffer_of_arguments(void** extra) {
  enum : std::uintptr_t { kPointer = 1, kSize = 2, kEnd = 3 };
  const std::byte* data = nullptr;
  std::size_t bytes = 0;
  for (; *extra != nullptr && reinterpret_cast<std::uintptr_t>(*extra) != kEnd; extra += 2) {
    const auto key = reinterpret_cast<std::uintptr_t>(*extra);
    require(key == kPointer || key == kSize);
    if (key == kPointer) data = static_cast<const std::byte*>(extra[1]);
    if (key == kSize) bytes = at(static_cast<const std::size_t*>(extra[1]));
  }
  require(data != nullptr || bytes == 0);
  return {data, data + bytes};
}

void launch(const void* function, const LaunchConfig& config, void** arguments, void** extra,
            Handle start = {}, Handle stop = {}) {
  require(arguments == nullptr || extra == nullptr);
  const sim::Kernel& kernel = find_function(function).kernel();
  std::vector<std::byte> buffer;
  std::vector<void*> pointers;
  if (extra != nullptr) {
    buffer = buffer_of_arguments(extra);
    buffer.resize(kernel.parameter_bytes);
    for (const sim::Parameter& parameter : kernel.parameters)
      pointers.push_back(buffer.data() + parameter.offset);
  }
  KernelWork work = kernel_work(function, config, extra != nullptr ? pointers.data() : arguments);
  // Assembly may read what its metadata does not list.
  if (extra != nullptr) work.parameters = std::move(buffer);
  if (start != Handle::kNull) record_event(start, config.stream);
  submit(config.stream, std::move(work));
  if (stop != Handle::kNull) record_event(stop, config.stream);
}

}  // namespace

HIP_EXPORT Handle __hipRegisterFatBinary(const BundleWrapper* wrapper) {
  Handle library{};
  api_call([&] {
    if (at(wrapper).magic != BundleWrapper::kMagic) {
      throw bad_input("a bundle's wrapper begins {:#x}; it must begin {:#x}", wrapper->magic,
                      BundleWrapper::kMagic);
    }
    library = add_library(std::make_unique<CodeImage>(wrapper->bundle));
  });
  return library;
}

// The host's code reads the pointer with no call first, so the module is loaded now.
HIP_EXPORT void __hipRegisterManagedVar(Handle library, void** host_pointer, void* /*first_value*/,
                                        const char* name) {
  api_call([&] {
    image_of(library).add_managed_variable(host_pointer, name);
    image_of(library).bind_managed_variables();
  });
}

HIP_EXPORT Status hipModuleLoadData(Handle* module, const void* code) {
  return api_call([&] {
    require(module != nullptr && code != nullptr);
    // As text, each ends at a zero within its header, but after its magic.
    const std::string_view start = static_cast<const char*>(code);
    require(is_bundle(start) || start.starts_with("\177ELF"), Status::kInvalidKernelImage);
    *module = load_library(
        "a loaded module",
        std::string(is_bundle(start) ? bundle_at(code) : sim::amdgpu::code_object_at(code)));
  });
}

HIP_EXPORT Status hipModuleLoadDataEx(Handle* module, const void* code, unsigned /*count*/,
                                      void* /*options*/, void** /*values*/) {
  return hipModuleLoadData(module, code);
}

HIP_EXPORT Status hipModuleLoad(Handle* module, const char* path) {
  return api_call([&] {
    require(module != nullptr && path != nullptr);
    std::optional<std::string> code = read_file_if_present(path, kMaxBundleBytes);
    if (!code) throw Failure{Status::kFileNotFound, fmt::format("there is no file {}", path)};
    *module = load_library(path, std::move(*code));
  });
}

HIP_EXPORT Status hipModuleLaunchKernel(const void* function, unsigned grid_x, unsigned grid_y,
                                        unsigned grid_z, unsigned block_x, unsigned block_y,
                                        unsigned block_z, unsigned shared_bytes, Handle stream,
                                        void** arguments, void** extra) {
  return api_call([&] {
    launch(function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream},
           arguments, extra);
  });
}

// Its grid is in threads.
HIP_EXPORT Status hipExtModuleLaunchKernel(const void* function, unsigned threads_x,
                                           unsigned threads_y, unsigned threads_z, unsigned block_x,
                                           unsigned block_y, unsigned block_z,
                                           std::size_t shared_bytes, Handle stream,
                                           void** arguments, void** extra, Handle start,
                                           Handle stop, unsigned /*flags*/) {
  return api_call([&] {
    require(block_x != 0 && block_y != 0 && block_z != 0, Status::kInvalidConfiguration);
    if (threads_x % block_x != 0 || threads_y % block_y != 0 || threads_z % block_z != 0) {
      throw bad_input("a grid that ends in a partial block is not supported");
    }
    const Dim3 grid{threads_x / block_x, threads_y / block_y, threads_z / block_z};
    launch(function, {grid, {block_x, block_y, block_z}, shared_bytes, stream}, arguments, extra,
           start, stop);
  });
}

// Older headers declare it as C++.
decltype(hipExtModuleLaunchKernel) mangled_launch __asm__(
    "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_"
    "j") __attribute__((alias("hipExtModuleLaunchKernel")));

HIP_EXPORT Status hipExtLaunchKernel(const void* function, Dim3 grid, Dim3 block, void** arguments,
                                     std::size_t shared_bytes, Handle stream, Handle start,
                                     Handle stop, int /*flags*/) {
  return api_call([&] {
    launch(function, {grid, block, shared_bytes, stream}, arguments, nullptr, start, stop);
  });
}

HIP_EXPORT Status hipFuncGetAttributes(FunctionAttributes* attributes, const void* address) {
  return api_call([&] {
    const Function& function = find_function(address);
    const sim::Kernel& kernel = function.kernel();
    at(attributes) = {.local_bytes = kernel.local_bytes,
                      .max_dynamic_shared_bytes = function.max_dynamic_shared_bytes(),
                      .max_threads = function.max_threads(),
                      .registers = kernel.registers,
                      .shared_bytes = kernel.static_shared_bytes};
  });
}

HIP_EXPORT Status hipFuncGetAttribute(int* value, int attribute, const void* address) {
  return api_call([&] {
    const Function& function = find_function(address);
    const sim::Kernel& kernel = function.kernel();
    const std::array<std::int64_t, 10> values{function.max_threads(),
                                              kernel.static_shared_bytes,
                                              0,
                                              kernel.local_bytes,
                                              kernel.registers,
                                              0,
                                              0,
                                              0,
                                              function.max_dynamic_shared_bytes()};
    require(attribute >= 0 && attribute < std::ssize(values));
    at(value) = static_cast<int>(values[attribute]);
  });
}

HIP_EXPORT Status hipOccupancyMaxPotentialBlockSize(int* blocks, int* threads, const void* address,
                                                    std::size_t shared_bytes, int most_threads) {
  return api_call([&] {
    const Function& function = find_function(address);
    const sim::GpuModel gpu = sim::machine().gpu();
    const int most =
        most_threads > 0 ? std::min(most_threads, function.max_threads()) : function.max_threads();
    int best = at(blocks) = at(threads) = 0;
    for (int size = most; size > 0; size = (size - 1) / gpu.warp_lanes() * gpu.warp_lanes()) {
      const int resident = resident_blocks_per_sm(function, size, shared_bytes);
      if (resident * size <= best) continue;
      best = resident * size;
      *blocks = resident * gpu.sm_count;
      *threads = size;
    }
  });
}

HIP_EXPORT Status hipModuleOccupancyMaxPotentialBlockSize(int* blocks, int* threads,
                                                          const void* function,
                                                          std::size_t shared_bytes,
                                                          int most_threads) {
  return hipOccupancyMaxPotentialBlockSize(blocks, threads, function, shared_bytes, most_threads);
}

HIP_EXPORT const char* hipKernelNameRefByPtr(const void* function, Handle /*stream*/) {
  const char* name = nullptr;
  api_call([&] { name = find_function(function).name.c_str(); });
  return name;
}

HIP_EXPORT const char* hipKernelNameRef(const void* function) {
  return hipKernelNameRefByPtr(function, {});
}

}  // namespace warpsmith::hip_runtime
