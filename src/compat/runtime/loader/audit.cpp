// Puts the stand-ins in place. `warpsmith sim` names this library in LD_AUDIT, so the dynamic
// loader asks it about every library before it searches: no RPATH or full path brings NVIDIA's
// back, and a process that uses no CUDA loads nothing more. It runs apart from the program, on libc
// alone.
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "compat/runtime/loader/loader.hpp"
#include "compat/runtime/loader/mapped_file.hpp"
#include "sim/journal_format.hpp"

namespace {

using warpsmith::loader::base_name;
using warpsmith::sim::kJournalVariable;
using warpsmith::sim::kStandInsVariable;
using warpsmith::sim::Record;

constexpr const char* kNewest[] = {"libcuda.so.1",    "libcudart.so.13",   "libcudnn.so.9",
                                   "libcufft.so.12",  "libcusparse.so.12", "libcusolver.so.12",
                                   "libcublas.so.13", "libcublasLt.so.13", "libamdhip64.so.7",
                                   "libMIOpen.so.1"};

bool starts_with(const char* text, const char* prefix) {
  return std::strncmp(text, prefix, std::strlen(prefix)) == 0;
}

void journal(Record record, const char* library, const link_map* requester) {
  char path[PATH_MAX] = "";
  const char* journal_path = std::getenv(kJournalVariable);
  if (journal_path == nullptr ||
      realpath(warpsmith::loader::path_of(*requester), path) == nullptr) {
    return;
  }
  const int file = open(journal_path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0) return;
  dprintf(file, "%c%s/%s%c", static_cast<char>(record), library, path, '\0');
  close(file);
}

// The copy of a stand-in that is being loaded. The loader holds its lock.
char latest_copy[32];

// Warpsmith's own libraries need no redirecting, and choose their own options for NVRTC.
bool is_ours(const link_map& object) {
  const char* folder = std::getenv(kStandInsVariable);
  return starts_with(base_name(object.l_name), "libwarpsmith") ||
         (latest_copy[0] != '\0' && std::strcmp(object.l_name, latest_copy) == 0) ||
         (folder != nullptr && starts_with(object.l_name, folder));
}

bool is_compiler(const link_map& object) {
  const char* name = base_name(object.l_name);
  return starts_with(name, "libnvrtc") || starts_with(name, "libnvJitLink");
}

// A wheel renames the libraries that it carries, and asks for symbols' versions by the new name.
// The loader gives no second name to a library that it has, so then the wheel gets a copy.
void give_own_copy(char (&path)[PATH_MAX], const link_map& requester) {
  const link_map* object = &requester;
  while (object->l_next != nullptr) object = object->l_next;
  while (object != nullptr && std::strcmp(object->l_name, path) != 0) object = object->l_prev;
  if (object == nullptr) return;
  const warpsmith::loader::MappedFile file(path);
  const std::string_view bytes = file.bytes();
  const int copy = memfd_create(base_name(path), MFD_CLOEXEC);
  if (write(copy, bytes.data(), bytes.size()) != std::ssize(bytes)) return;
  std::snprintf(latest_copy, sizeof latest_copy, "/proc/self/fd/%d", copy);
  std::snprintf(path, sizeof path, "%s", latest_copy);
}

}  // namespace

// "libcudart.so.12.4.127", and a wheel's "libcudart-9335f6a2.so.12", both give "libcudart.so.12".
bool warpsmith::loader::find_stand_in(const char* library, char (&path)[PATH_MAX]) {
  const char* folder = std::getenv(kStandInsVariable);
  const char* version = std::strstr(library, ".so");
  if (folder == nullptr || version == nullptr) return false;
  const int stem_length = static_cast<int>(std::strcspn(library, "-."));
  const int version_length =
      version[3] == '.' ? 4 + static_cast<int>(std::strcspn(version + 4, ".")) : 3;
  return std::snprintf(path, sizeof path, "%s/%.*s%.*s", folder, stem_length, library,
                       version_length, version) < PATH_MAX &&
         access(path, R_OK) == 0;
}

// From the second version on, la_symbind64 is also asked of symbols that are bound at once.
extern "C" unsigned la_version(unsigned newest) { return newest < 2 ? newest : 2; }

extern "C" unsigned la_objopen(link_map* object, Lmid_t space, uintptr_t* /*cookie*/) {
  if (is_ours(*object)) return 0;
  if (is_compiler(*object)) return LA_FLG_BINDTO;
  if (space == LM_ID_BASE) warpsmith::loader::redirect_static_runtime(*object);
  return LA_FLG_BINDFROM;
}

extern "C" uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned /*index*/, uintptr_t* user,
                                  uintptr_t* /*definer*/, unsigned* flags, const char* name) {
  *flags |= LA_SYMB_NOPLTENTER | LA_SYMB_NOPLTEXIT;
  if (is_ours(*reinterpret_cast<const link_map*>(*user))) return symbol->st_value;
  return warpsmith::loader::with_ptx_kept(name, symbol->st_value);
}

extern "C" char* la_objsearch(const char* name, uintptr_t* cookie, unsigned step) {
  const char* library = base_name(name);
  const auto* requester = reinterpret_cast<const link_map*>(*cookie);
  const bool is_hip = starts_with(library, "libamdhip64");
  static char other[PATH_MAX];  // The loader holds its lock.
  if (step != LA_SER_ORIG && is_ours(*requester) && !starts_with(library, "libwarpsmith") &&
      warpsmith::loader::find_newer_copy(name, *requester, other)) {
    return other;
  }
  if (step != LA_SER_ORIG ||
      !(starts_with(library, "libcu") || starts_with(library, "libMIOpen") || is_hip))
    return const_cast<char*>(name);
  for (const char* newest : kNewest) {
    // A name with no version is the development link.
    if (starts_with(newest, library) && std::strstr(library, ".so") != nullptr &&
        std::strstr(library, ".so.") == nullptr) {
      library = newest;
    }
  }
  // These only look for a driver, and work without one.
  if (starts_with(library, "libcuda.so") && is_compiler(*requester)) return nullptr;
  if (warpsmith::loader::find_stand_in(library, other)) {
    if (library == name && !starts_with(name, base_name(other))) give_own_copy(other, *requester);
    return other;
  }
  // With any of these, kernels would run on a real GPU and seem to have been checked.
  if (starts_with(library, "libcuda.so") || starts_with(library, "libcudart") || is_hip) {
    journal(Record::kWithheldLibrary, library, requester);
    return nullptr;
  }
  return const_cast<char*>(name);
}
