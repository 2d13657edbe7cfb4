// The driver's linker. The simulator links when it loads, so the result is only its inputs' PTX.
#include <algorithm>
#include <cstring>

#include "compat/cuda/driver/export.hpp"
#include "compat/cuda/ptx_image.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace warpsmith::cudart {
namespace {

struct Link {
  Handle handle{};
  std::vector<std::string> texts;
  std::string result;
};

HandleTable<Link>& links() { return lasting<HandleTable<Link>>(); }

void add_input(Handle link, int type, std::string name, std::string code) {
  enum Type : int { kCubin, kPtx, kFatbin };
  std::vector<std::string>& texts = links().at(link).texts;
  // The stand-in has its own functions for those of the device's runtime.
  if (name.ends_with("libcudadevrt.a")) return;
  if (type < kCubin || type > kFatbin) {
    throw Failure{
        Status::kNotSupported,
        fmt::format("{} is not PTX, a fatbin or a cubin, and only those are linked", name)};
  }
  if (type == kPtx) code.resize(std::strlen(code.c_str()));
  std::ranges::move(PtxImage(std::move(name), std::move(code)).ptx_texts(),
                    std::back_inserter(texts));
}

// It has nothing to say, and takes no time.
void clear_logs(unsigned count, const int* options, void** values) {
  enum Option : int { kWallTime = 2, kInfoLog, kInfoBytes, kErrorLog, kErrorBytes };
  require(count == 0 || (options != nullptr && values != nullptr));
  for (unsigned i = 0; i < count; ++i) {
    if (options[i] == kWallTime) values[i] = nullptr;
    if (options[i] != kInfoLog && options[i] != kErrorLog) continue;
    const int* size = std::find(options, options + count, options[i] + 1);
    if (size != options + count && values[size - options] != nullptr) {
      set_if_wanted(static_cast<char*>(values[i]), '\0');
    }
  }
}

}  // namespace

DRIVER_EXPORT Status cuLinkCreate_v2(unsigned count, const int* options, void** values,
                                     Handle* link) {
  return driver_call([&] {
    clear_logs(count, options, values);
    at(link) = links().add({})->handle;
  });
}

DRIVER_EXPORT Status cuLinkAddData_v2(Handle link, int type, const char* data, std::size_t bytes,
                                      const char* name) {
  return driver_call([&] {
    add_input(link, type, name != nullptr ? name : "a linked input", std::string(&at(data), bytes));
  });
}

DRIVER_EXPORT Status cuLinkAddFile_v2(Handle link, int type, const char* path) {
  return driver_call([&] {
    std::optional<std::string> code = read_file_if_present(&at(path), kMaxFatbinPtxBytes);
    if (!code) throw Failure{Status::kFileNotFound, fmt::format("there is no file {}", path)};
    add_input(link, type, path, std::move(*code));
  });
}

DRIVER_EXPORT Status cuLinkComplete(Handle handle, void** code, std::size_t* bytes) {
  return driver_call([&] {
    Link& link = links().at(handle);
    link.result = join(link.texts, PtxImage::kBetweenLinkedTexts);
    at(code) = link.result.data();
    set_if_wanted(bytes, link.result.size() + 1);
  });
}

DRIVER_EXPORT Status cuLinkDestroy(Handle link) {
  return driver_call([&] { links().remove(links().at(link).handle); });
}

}  // namespace warpsmith::cudart
