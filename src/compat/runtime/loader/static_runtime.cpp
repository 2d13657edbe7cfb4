// NVIDIA's runtime talks to the driver through private tables, which are not served. So a copy of
// it that is linked into a program never runs: each entry point is overwritten with a jump.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "compat/runtime/loader/elf_view.hpp"
#include "compat/runtime/loader/loader.hpp"
#include "compat/runtime/loader/mapped_file.hpp"
#include "compat/runtime/loader/stripped_runtime.hpp"

namespace warpsmith::loader {

#if defined(__x86_64__)
namespace {

using runtime::ElfView;

// The stand-in cannot be loaded while the loader is at work, so each function is bound when it is
// first called.
struct Redirection {
  const void* target;
  const char* library;
  const char* name;
};

extern "C" {

[[gnu::visibility("hidden")]] void warpsmith_bind_and_jump();

[[gnu::visibility("hidden"), gnu::used]] const void* warpsmith_bind(Redirection* redirection) {
  void* library = dlmopen(LM_ID_BASE, redirection->library, RTLD_LAZY);
  const void* function = library != nullptr ? dlsym(library, redirection->name) : nullptr;
  if (function == nullptr) {
    dprintf(STDERR_FILENO, "warpsmith: error: cannot load %s from %s\n", redirection->name,
            redirection->library);
    _exit(3);
  }
  __atomic_store_n(&redirection->target, function, __ATOMIC_RELEASE);
  return function;
}
}

// r11 holds the Redirection. No function of the runtime takes a floating-point argument.
asm(R"(
  .pushsection .text
  .hidden warpsmith_bind_and_jump
  .globl warpsmith_bind_and_jump
warpsmith_bind_and_jump:
  push %rdi; push %rsi; push %rdx; push %rcx; push %r8; push %r9; push %r11
  mov %r11, %rdi
  call warpsmith_bind
  pop %r11; pop %r9; pop %r8; pop %rcx; pop %rdx; pop %rsi; pop %rdi
  jmp *%rax
  .popsection
)");

struct [[gnu::packed]] Jump {
  unsigned char move_to_r11[2] = {0x49, 0xBB};
  const Redirection* redirection;
  unsigned char jump_through_r11[3] = {0x41, 0xFF, 0x23};
};

void overwrite(std::uintptr_t address, const Jump& jump) {
  const std::uintptr_t page = address - address % getpagesize();
  const std::size_t bytes = address + sizeof jump - page;
  if (mprotect(reinterpret_cast<void*>(page), bytes, PROT_READ | PROT_WRITE) != 0) return;
  std::memcpy(reinterpret_cast<void*>(address), &jump, sizeof jump);
  mprotect(reinterpret_cast<void*>(page), bytes, PROT_READ | PROT_EXEC);
}

// Null unless the file holds a runtime that has a stand-in.
const char* runtime_within(const ElfView& file) {
  bool has_runtime = false;
  bool is_12 = false;
  bool is_recent = false;
  file.for_each_function(SHT_SYMTAB, [&](std::size_t, std::string_view name, const Elf64_Sym&) {
    has_runtime |= name == "__cudaRegisterFatBinary";
    is_12 |= name == "cudaGetDeviceProperties_v2";
    is_recent |= name == "__cudaGetKernel";
  });
  if (!has_runtime) return nullptr;
  return is_12 ? "libcudart.so.12" : is_recent ? "libcudart.so.13" : nullptr;
}

const char* stripped_runtime_within(const ElfView& file) {
  const char* runtime = nullptr;
  for_each_self_named_function(file, [&](std::string_view name, std::uint64_t, std::uint64_t) {
    if (name == "cudaGetDeviceProperties_v2") runtime = "libcudart.so.12";
    if (name == "cudaGetDeviceProperties" && runtime == nullptr) runtime = "libcudart.so.13";
  });
  return runtime;
}

}  // namespace

void redirect_static_runtime(const link_map& object) {
  const MappedFile file(path_of(object));
  const char* runtime = runtime_within(file.elf());
  // NVIDIA's Python bindings, through which CuPy calls, are stripped and have no kernels.
  const bool is_bindings =
      runtime == nullptr && std::strstr(object.l_name, "/cuda/bindings/") != nullptr;
  if (is_bindings) runtime = stripped_runtime_within(file.elf());
  char path[PATH_MAX];
  if (runtime == nullptr || !find_stand_in(runtime, path)) return;
  const MappedFile stand_in(path);
  const char* library = strdup(path);
  const auto redirect = [&](std::string_view name, std::uint64_t start, std::uint64_t size) {
    if (!name.starts_with("cuda") && !name.starts_with("__cuda")) return;
    bool is_exported = false;  // The program's own functions may have such names too.
    stand_in.elf().for_each_function(
        SHT_DYNSYM, [&](std::size_t, std::string_view own, auto&) { is_exported |= own == name; });
    // A shorter function is padded up to where the next one starts.
    if (!is_exported || (size < sizeof(Jump) && start % 16 != 0)) return;
    // NOLINTNEXTLINE(cppcoreguidelines-no-malloc): it lasts, and there is no operator new here.
    auto* redirection = static_cast<Redirection*>(std::malloc(sizeof(Redirection)));
    if (redirection == nullptr) return;
    *redirection = {reinterpret_cast<const void*>(warpsmith_bind_and_jump), library,
                    strndup(name.data(), name.size())};
    overwrite(object.l_addr + start, {.redirection = redirection});
  };
  if (is_bindings) return for_each_self_named_function(file.elf(), redirect);
  file.elf().for_each_function(SHT_SYMTAB,
                               [&](std::size_t, std::string_view name, const Elf64_Sym& symbol) {
                                 redirect(name, symbol.st_value, symbol.st_size);
                               });
}

#else
// Such a runtime is refused when it asks the driver for its tables.
void redirect_static_runtime(const link_map& /*object*/) {}
#endif

}  // namespace warpsmith::loader
