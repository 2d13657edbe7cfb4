// What nvcc's start-up code calls to register a program's kernels, and code loaded at run time.
#include "compat/runtime/code.hpp"

#include <algorithm>

#include "compat/cuda/cudart/device_runtime.hpp"
#include "compat/cuda/cudart/export.hpp"
#include "compat/cuda/ptx_image.hpp"
#include "compat/runtime/loader/elf_view.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "sim/ptx/exec/builtins.hpp"

namespace warpsmith::cudart {
namespace {

Image& image_of(Handle library) { return *all<Library>().at(library).image; }

Handle add_library(std::unique_ptr<Image> image) {
  sim::ptx::provide_builtins(find_device_function);
  return all<Library>().add({.image = std::move(image)})->handle;
}

std::string_view code_at(const void* start) {
  // As text, each kind of container ends at a zero within its header, but not before its magic.
  const std::string_view text = static_cast<const char*>(start);
  if (text.starts_with("\xB1\x43\x62\x46")) {
    return fatbin_at(static_cast<const FatbinWrapper*>(start)->container);
  }
  if (is_fatbin(text)) return fatbin_at(start);
  return ElfView::is_elf(text) ? ElfView::file_at(start) : text;
}

Handle load_library(std::string name, std::string code) {
  auto image = std::make_unique<PtxImage>(std::move(name), std::move(code));
  image->module();
  return add_library(std::move(image));
}

}  // namespace

CUDART_EXPORT Handle __cudaRegisterFatBinary(const FatbinWrapper* wrapper) {
  Handle library{};
  api_call([&] { library = add_library(std::make_unique<PtxImage>(at(wrapper))); });
  return library;
}

CUDART_EXPORT void __cudaRegisterFatBinaryEnd(Handle /*library*/) {}

CUDART_EXPORT void __cudaUnregisterFatBinary(Handle library) {
  api_call([&] { all<Library>().remove(library); });
}

// The parameters after the name carry nothing.
CUDART_EXPORT void __cudaRegisterFunction(Handle library, const void* stub, char* /*device_stub*/,
                                          const char* name) {
  api_call([&] { image_of(library).add_function(stub, name); });
}

CUDART_EXPORT void __cudaRegisterVar(Handle library, const void* host_twin, char* /*address*/,
                                     const char* name) {
  api_call([&] { image_of(library).add_variable(host_twin, name); });
}

CUDART_EXPORT void __cudaRegisterManagedVar(Handle library, void** host_pointer, char* /*address*/,
                                            const char* name) {
  api_call([&] { image_of(library).add_managed_variable(host_pointer, name); });
}

CUDART_EXPORT char __cudaInitModule(Handle library) {
  return api_call([&] { image_of(library).bind_managed_variables(); }) == Status::kSuccess ? 1 : 0;
}

CUDART_EXPORT Status cudaLibraryLoadData(Handle* library, const void* code, void* /*jit_options*/,
                                         void** /*jit_values*/, unsigned /*jit_count*/,
                                         void* /*options*/, void** /*values*/, unsigned /*count*/) {
  return api_call([&] {
    require(library != nullptr && code != nullptr);
    *library = load_library("a loaded module", std::string(code_at(code)));
  });
}

CUDART_EXPORT Status cudaLibraryLoadFromFile(Handle* library, const char* path,
                                             void* /*jit_options*/, void** /*jit_values*/,
                                             unsigned /*jit_count*/, void* /*options*/,
                                             void** /*values*/, unsigned /*count*/) {
  return api_call([&] {
    require(library != nullptr && path != nullptr);
    std::optional<std::string> code = read_file_if_present(path, kMaxFatbinPtxBytes);
    if (!code) throw Failure{Status::kFileNotFound, fmt::format("there is no file {}", path)};
    if (code->ends_with('\0') && !is_fatbin(*code) && !ElfView::is_elf(*code)) code->pop_back();
    *library = load_library(path, std::move(*code));
  });
}

CUDART_EXPORT Status cudaLibraryUnload(Handle library) {
  return api_call([&] {
    image_of(library);
    all<Library>().remove(library);
  });
}

CUDART_EXPORT Status cudaLibraryGetKernel(void** kernel, Handle library, const char* name) {
  return api_call([&] { at(kernel) = &image_of(library).function_named(&at(name)); });
}

CUDART_EXPORT Status cudaLibraryGetKernelCount(unsigned* count, Handle library) {
  return api_call([&] { at(count) = image_of(library).module().kernel_names().size(); });
}

CUDART_EXPORT Status cudaLibraryEnumerateKernels(void** kernels, unsigned count, Handle library) {
  return api_call([&] {
    require(kernels != nullptr);
    Image& image = image_of(library);
    const std::vector<std::string> names = image.module().kernel_names();
    for (std::size_t i = 0; i < std::min<std::size_t>(count, names.size()); ++i) {
      kernels[i] = &image.function_named(names[i]);
    }
  });
}

CUDART_EXPORT Status cudaLibraryGetGlobal(void** pointer, std::size_t* bytes, Handle library,
                                          const char* name) {
  return api_call([&] {
    const sim::BufferPtr buffer = image_of(library).module().variable(&at(name));
    require(buffer != nullptr, Status::kSymbolNotFound);
    set_if_wanted(pointer, reinterpret_cast<void*>(buffer->address));
    set_if_wanted(bytes, buffer->bytes);
  });
}

CUDART_EXPORT Status cudaLibraryGetManaged(void** pointer, std::size_t* bytes, Handle library,
                                           const char* name) {
  return cudaLibraryGetGlobal(pointer, bytes, library, name);
}

}  // namespace warpsmith::cudart
