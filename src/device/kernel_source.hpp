// A kernel's text, with the embedded headers that it includes, as every compiler is given it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "device/embedded_files.hpp"
#include "device/kernel_spec.hpp"

namespace warpsmith {

struct KernelSource {
  std::string text;
  std::vector<EmbeddedFile> headers;
  // Of the code alone, its own and its headers': blind to comments, layout and paths.
  std::string code_hash;
  std::string text_hash;  // Of every byte and path, which line information depends on.
};

// Kept until the process ends. Throws kUnavailable if there is no such embedded file.
const KernelSource& source_of(const KernelSpec& spec);

// One text, for compilers that take no headers. Their messages still name each file and line.
std::string with_headers_inlined(const KernelSpec& spec);

// "-DNAME=VALUE" for each macro.
std::vector<std::string> macro_options(const KernelSpec& spec);

// Equal for specs that share one compilation. Cheap, and good only within this process.
std::string module_key(const KernelSpec& spec);

}  // namespace warpsmith
