#include "device/kernel_source.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/once_map.hpp"
#include "core/text.hpp"
#include "device/bare_code.hpp"

namespace warpsmith {
namespace {

const EmbeddedFile* find_embedded(std::string_view path) {
  for (const EmbeddedFile& file : embedded_files()) {
    if (path == file.path) return &file;
  }
  return nullptr;
}

// The path in `#include "path"`; empty for any other line.
std::string_view included_path(std::string_view line) {
  line = trim(line);
  if (!line.starts_with('#') || !trim(line.substr(1)).starts_with("include")) return {};
  const auto pieces = split(line, '"');
  return pieces.size() >= 3 ? pieces[1] : std::string_view();
}

// Conditions are not evaluated, so a header that might be included counts. One that is not
// embedded is left for the compiler to report.
void collect_headers(std::string_view text, std::vector<EmbeddedFile>& headers) {
  for (const std::string_view line : split(text, '\n')) {
    const std::string_view path = included_path(line);
    const EmbeddedFile* header = path.empty() ? nullptr : find_embedded(path);
    if (header == nullptr) continue;
    if (std::ranges::find(headers, header->path, &EmbeddedFile::path) != headers.end()) continue;
    headers.push_back(*header);
    collect_headers(header->text, headers);
  }
}

// A header is copied wherever it is named, and a guard drops the repeats: its own, or one in the
// place of its `#pragma once`. `open` has the files that are being copied, so that a cycle ends.
void append_inlined(const EmbeddedFile& file, std::vector<std::string_view>& open,
                    std::string& out) {
  if (std::ranges::find(open, file.path) != open.end()) return;
  open.emplace_back(file.path);
  const auto mark = [&](int number) { out += fmt::format("#line {} \"{}\"\n", number, file.path); };
  int next = 1;
  bool is_guarded = false;
  mark(next);
  for (const std::string_view line : split(file.text, '\n')) {
    ++next;
    if (const EmbeddedFile* header = find_embedded(included_path(line))) {
      append_inlined(*header, open, out);
      mark(next);
    } else if (line == "#pragma once") {
      out += fmt::format("#ifndef WS_ONCE_{0}\n#define WS_ONCE_{0}\n", hash_hex(file.path));
      is_guarded = true;
      mark(next);
    } else {
      out.append(line).append(1, '\n');
    }
  }
  if (is_guarded) out += "#endif\n";
  open.pop_back();
}

std::string source_key(const KernelSpec& spec) {
  return spec.text.empty() ? spec.file : spec.file + '#' + hash_hex(spec.text);
}

}  // namespace

const KernelSource& source_of(const KernelSpec& spec) {
  static auto* const sources = new OnceMap<KernelSource>;
  return sources->get(source_key(spec), [&] {
    KernelSource source{.text = spec.text};
    if (spec.text.empty()) {
      const EmbeddedFile* file = find_embedded(spec.file);
      if (file == nullptr) throw unavailable("there is no embedded kernel source {}", spec.file);
      source.text = file->text;
    }
    collect_headers(source.text, source.headers);
    std::string all = spec.file + '\0' + source.text;
    std::string code = bare_code(source.text);
    for (const EmbeddedFile& header : source.headers) {
      all.append(1, '\0').append(header.text);
      code.append(1, '\0').append(bare_code(header.text));
    }
    source.text_hash = hash_hex(all);
    source.code_hash = hash_hex(code);
    return source;
  });
}

std::string with_headers_inlined(const KernelSpec& spec) {
  std::vector<std::string_view> open;
  std::string text;
  append_inlined({spec.file.c_str(), source_of(spec).text.c_str()}, open, text);
  return text;
}

std::vector<std::string> macro_options(const KernelSpec& spec) {
  std::vector<std::string> options;
  options.reserve(spec.defines.size());
  for (const auto& [name, value] : spec.defines) {
    options.push_back(fmt::format("-D{}={}", name, value));
  }
  return options;
}

std::string module_key(const KernelSpec& spec) {
  std::string key = source_key(spec);
  for (const auto& [name, value] : spec.defines) key += fmt::format(" -D{}={}", name, value);
  return key;
}

}  // namespace warpsmith
