// A process holds one copy of libstdc++, of libgcc_s and of each other library that the stand-ins
// need. If they loaded the system's first, a program that ships a newer one, as conda's do, would
// not get it. Such a library only ever gains functions, so the newer copy serves both.
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "compat/runtime/loader/loader.hpp"
#include "compat/runtime/loader/mapped_file.hpp"

namespace warpsmith::loader {
namespace {

using runtime::ElfView;

// The versions and functions that a library defines; zeros if there is no such file.
std::pair<unsigned, unsigned> maturity_of(const char* path) {
  const MappedFile file(path);
  std::pair<unsigned, unsigned> counts;
  file.elf().for_each_section([&](std::string_view /*name*/, const Elf64_Shdr& section) {
    if (section.sh_type == SHT_GNU_verdef) counts.first = section.sh_info;
  });
  file.elf().for_each_function(SHT_DYNSYM, [&](auto&&...) { ++counts.second; });
  return counts;
}

// Its RPATH or RUNPATH.
std::string_view search_path_of(const ElfView& file) {
  std::string_view entries, strings;
  file.for_each_section([&](std::string_view name, const Elf64_Shdr& section) {
    if (name == ".dynamic") entries = file.contents(section);
    if (name == ".dynstr") strings = file.contents(section);
  });
  for (std::size_t at = 0; at < entries.size(); at += sizeof(Elf64_Dyn)) {
    const auto entry = ElfView::read<Elf64_Dyn>(entries, at);
    if (entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH)
      return ElfView::string_at(strings, entry.d_un.d_val);
  }
  return {};
}

// visit(path), for each place where the object would look for `library`.
template <class Visit>
void for_each_place(const link_map& object, const char* library, const Visit& visit) {
  char origin[PATH_MAX];
  if (realpath(path_of(object), origin) == nullptr) return;
  const MappedFile file(origin);
  *std::strrchr(origin, '/') = '\0';
  for (std::string_view rest = search_path_of(file.elf()); !rest.empty();) {
    std::string_view folder(rest.data(), std::min(rest.find(':'), rest.size()));
    rest.remove_prefix(std::min(folder.size() + 1, rest.size()));
    const char* root = "";
    for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
      if (!folder.starts_with(token)) continue;
      folder.remove_prefix(token.size());
      root = origin;
    }
    char path[PATH_MAX];
    const int length = std::snprintf(path, sizeof path, "%s%.*s/%s", root,
                                     static_cast<int>(folder.size()), folder.data(), library);
    if (length < PATH_MAX && path[0] == '/') visit(path);
  }
}

}  // namespace

bool find_newer_copy(const char* found, const link_map& requester, char (&path)[PATH_MAX]) {
  const auto own = maturity_of(found);
  if (own.second == 0) return false;
  auto newest = own;
  for (const link_map* object = &requester; object != nullptr; object = object->l_prev) {
    for_each_place(*object, base_name(found), [&](const char* place) {
      const auto other = maturity_of(place);
      if (other <= newest) return;
      newest = other;
      std::snprintf(path, sizeof path, "%s", place);
    });
  }
  return newest != own;
}

}  // namespace warpsmith::loader
