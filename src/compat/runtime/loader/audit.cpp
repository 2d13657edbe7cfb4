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

#include "sim/journal_format.hpp"

namespace {

using warpsmith::sim::kJournalVariable;
using warpsmith::sim::kStandInsVariable;
using warpsmith::sim::Record;

constexpr const char* kNewest[] = {"libcudart.so.13", "libcudnn.so.9", "libcublas.so.13",
                                   "libcublasLt.so.13", "libamdhip64.so.7"};

const char* base_name(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

bool starts_with(const char* text, const char* prefix) {
  return std::strncmp(text, prefix, std::strlen(prefix)) == 0;
}

void journal(Record record, const char* library, const link_map* requester) {
  char path[PATH_MAX] = "";
  const bool is_program = requester->l_name[0] == '\0';
  const char* journal_path = std::getenv(kJournalVariable);
  if (journal_path == nullptr ||
      realpath(is_program ? "/proc/self/exe" : requester->l_name, path) == nullptr) {
    return;
  }
  const int file = open(journal_path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0) return;
  dprintf(file, "%c%s/%s%c", static_cast<char>(record), library, path, '\0');
  close(file);
}

// "libcudart.so.12.4.127", and a wheel's "libcudart-9335f6a2.so.12", both give "libcudart.so.12".
bool find_stand_in(const char* library, char (&path)[PATH_MAX]) {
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

}  // namespace

// The first version of the interface has all that is used here.
extern "C" unsigned la_version(unsigned /*newest*/) { return 1; }

extern "C" char* la_objsearch(const char* name, uintptr_t* cookie, unsigned step) {
  const char* library = base_name(name);
  const auto* requester = reinterpret_cast<const link_map*>(*cookie);
  const bool is_hip = starts_with(library, "libamdhip64");
  if (step != LA_SER_ORIG || !(starts_with(library, "libcu") || is_hip))
    return const_cast<char*>(name);
  static char stand_in[PATH_MAX];  // The loader holds its lock.
  for (const char* newest : kNewest) {
    // A name with no version is the development link.
    if (starts_with(newest, library) && std::strstr(library, ".so") != nullptr &&
        std::strstr(library, ".so.") == nullptr) {
      library = newest;
    }
  }
  if (find_stand_in(library, stand_in)) return stand_in;
  // With any of these, kernels would run on a real GPU and seem to have been checked.
  if (starts_with(library, "libcuda.so") || starts_with(library, "libcudart") || is_hip) {
    journal(Record::kWithheldLibrary, library, requester);
    return nullptr;
  }
  return const_cast<char*>(name);
}
