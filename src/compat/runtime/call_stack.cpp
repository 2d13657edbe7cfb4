#include "compat/runtime/call_stack.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <map>

#include "compat/runtime/call.hpp"
#include "core/error.hpp"
#include "core/process.hpp"
#include "core/text.hpp"

namespace warpsmith::runtime {
namespace {

constexpr int kDeepestStack = 80;
constexpr std::size_t kShownFrames = 3;

// Located at once, since its library may be unloaded by the time that it is reported.
struct Frame {
  std::string object;
  std::uintptr_t offset = 0;

  auto operator<=>(const Frame&) const = default;
};

struct Stacks {
  std::map<std::vector<void*>, std::string> names;
  std::map<std::string, std::vector<Frame>> frames;
  std::map<Frame, std::vector<sim::SourceLine>> lines;  // Several where calls were inlined.
};

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string name_of(const Frame& frame) {
  return fmt::format("{}+{:#x}", base_name(frame.object), frame.offset);
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

std::vector<Frame> locate(const std::vector<void*>& addresses) {
  std::vector<Frame> frames;
  for (void* address : addresses) {
    Dl_info info{};
    link_map* map = nullptr;
    if (dladdr1(address, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) == 0) continue;
    std::array<char, PATH_MAX> path{};
    if (realpath(*map->l_name != '\0' ? map->l_name : "/proc/self/exe", path.data()) == nullptr ||
        starts_with_any(base_name(path.data()),
                        {"libwarpsmith", "libamdhip64", "libcudart.", "libcuda.", "libcudnn.",
                         "libcublas", "libcufft.", "libcusolver.", "libcusparse.", "libc.", "libc-",
                         "libstdc++", "ld-linux", "libasan", "libtsan"})) {
      continue;
    }
    // A return address is one past the call.
    frames.push_back({path.data(), reinterpret_cast<std::uintptr_t>(address) - map->l_addr - 1});
  }
  return frames;
}

// Empty if the command is not installed.
std::string output_of(std::vector<std::string> words) {
  try {
    return run_process(std::move(words), {.captures_output = true, .hides_errors = true}).output;
  } catch (const Error&) {
    return {};
  }
}

// For DWARF 5, addr2line 2.40 gives a unit's own name in place of that of its first file. For nvcc
// that is a temporary file. readelf has the line table right.
std::string file_in_line_table(const Frame& frame, int line) {
  const std::string table = output_of({"readelf", "-W", "--debug-dump=decodedline", frame.object});
  std::string file;
  std::uint64_t nearest = 0;
  for (const std::string_view row : split(table, '\n')) {
    const std::vector<std::string> words = split_words(row);
    if (words.size() < 3 || words[1] != std::to_string(line)) continue;
    const std::uint64_t address = std::strtoull(words[2].c_str(), nullptr, 16);
    if (address > frame.offset || address < nearest) continue;
    nearest = address;
    file = words[0];
  }
  return file;
}

// One run of addr2line names every frame of the stack that lies in `object`.
void look_up(const std::string& object, const std::vector<Frame>& stack) {
  auto& known = lasting<Stacks>().lines;
  std::vector<std::string> command{"addr2line", "-aCfie", object};
  for (const Frame& frame : stack) {
    if (frame.object != object || !known.try_emplace(frame).second) continue;
    command.push_back(fmt::format("{:#x}", frame.offset));
  }
  const std::string output = output_of(std::move(command));
  const std::vector<std::string_view> rows = split(output, '\n');
  // Each address, then a function and its "file:line" for each level of inlining.
  Frame frame{object};
  for (std::size_t i = 0; i + 1 < rows.size(); ++i) {
    if (rows[i].starts_with("0x")) {
      frame.offset = std::strtoull(rows[i].data(), nullptr, 16);
      continue;
    }
    sim::SourceLine line{.function = std::string(rows[i] == "??" ? "" : rows[i])};
    const std::string_view place = rows[++i];
    const std::size_t colon = place.rfind(':');
    line.line = static_cast<int>(std::strtol(place.data() + (colon + 1), nullptr, 10));
    line.file = line.line > 0 ? std::string(place.substr(0, colon)) : name_of(frame);
    if (line.file.ends_with(".cudafe1.cpp")) {
      if (std::string file = file_in_line_table(frame, line.line); !file.empty()) line.file = file;
    }
    known[frame].push_back(std::move(line));
  }
}

bool is_users(const sim::SourceLine& line) {
  const auto has = [](std::string_view text, std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != text.npos; });
  };
  if (line.line > 0) {
    return !has(line.file,
                {"/cuda_runtime.h", "/crt/", ".stub.c", "/include/c++/", "/cccl/",
                 "/include/thrust/", "/include/cub/", "/include/cuda/", "/include/hip/"});
  }
  // A template's name comes after its return type.
  const std::string_view name = std::string_view(line.function).substr(0, line.function.find('<'));
  return !has(name, {"thrust::", "cub::", "std::", "cudaError cuda", "__device_stub_",
                     "__cudaLaunch", "rocprim::", "hipError_t hip"}) &&
         !starts_with_any(name, {"cudaMalloc", "hipMalloc", "_start"});
}

}  // namespace

std::string current_stack() {
  std::vector<void*> addresses(kDeepestStack);
  addresses.resize(backtrace(addresses.data(), kDeepestStack));
  auto& stacks = lasting<Stacks>();
  std::string& name = stacks.names[addresses];
  if (name.empty()) {
    std::vector<Frame> frames = locate(addresses);
    name = frames.empty() ? "an unknown place" : name_of(frames.front());
    if (stacks.frames.contains(name)) name += fmt::format(" (stack {})", stacks.frames.size());
    stacks.frames[name] = std::move(frames);
  }
  return name;
}

std::vector<sim::SourceLine> user_frames(const std::string& stack) {
  auto& stacks = lasting<Stacks>();
  const auto found = stacks.frames.find(stack);
  if (found == stacks.frames.end()) return {};
  std::vector<sim::SourceLine> shown;
  for (const Frame& frame : found->second) {
    if (!stacks.lines.contains(frame)) look_up(frame.object, found->second);
    std::vector<sim::SourceLine>& lines = stacks.lines[frame];
    if (lines.empty()) lines.push_back({.file = name_of(frame)});
    for (const sim::SourceLine& line : lines) {
      if (is_users(line)) shown.push_back(line);
      if (shown.size() == kShownFrames || line.function == "main") return shown;
    }
  }
  return shown;
}

bool is_in_framework(const std::string& stack) {
  const auto& all_frames = lasting<Stacks>().frames;
  const auto found = all_frames.find(stack);
  return found != all_frames.end() && std::ranges::any_of(found->second, [](const Frame& frame) {
           return starts_with_any(base_name(frame.object), {"libc10_cuda", "libtorch"}) ||
                  frame.object.find("/cupy") != std::string::npos;
         });
}

std::string describe_stack(const std::string& stack) {
  std::vector<std::string> places;
  for (const sim::SourceLine& line : user_frames(stack)) {
    places.push_back(line.line > 0           ? fmt::format("{}:{}", line.file, line.line)
                     : line.function.empty() ? line.file
                                             : fmt::format("{} in {}", line.file, line.function));
  }
  return places.empty() ? stack : join(places, ", from ");
}

}  // namespace warpsmith::runtime
