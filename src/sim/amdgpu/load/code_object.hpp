// An AMD code object, of version 3 to 6: a shared ELF file with a note that describes its kernels.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sim/amdgpu/target.hpp"
#include "sim/core/report.hpp"

struct Elf;
struct Dwarf;

namespace warpsmith::sim::amdgpu {

inline constexpr u64 kMaxCodeObjectBytes = u64{1}
                                           << 31;  // Of the file, and of its image in memory.

struct Argument {
  std::string kind;  // "by_value", "global_buffer", "hidden_block_count_x", ...
  u32 offset = 0;
  u32 bytes = 0;
};

struct KernelMetadata {
  std::string descriptor;  // Its symbol.
  std::vector<Argument> arguments;
  u32 argument_bytes = 0;
  u32 max_threads = 0;
  std::optional<Dim3> required_block;
  u32 vector_registers = 0;
  u32 spilled_registers = 0;
  bool has_dynamic_stack = false;
};

struct Symbol {
  std::string_view name;
  u64 address = 0;
  u64 bytes = 0;
  bool is_function = false;
};

struct Section {
  u64 address = 0;
  u64 bytes = 0;
  bool is_code = false;
  bool is_zeroed = false;  // It holds nothing but variables.
};

// Throws kBadInput for one that is damaged, past a limit, or for a GPU that is not simulated.
class CodeObject {
 public:
  explicit CodeObject(std::string bytes);

  // Copies its segments to `image`, which is zeroed and has image_bytes, and relocates them there.
  void load(std::byte* image) const;
  // Innermost call first; empty if it was built without -g. For one thread at a time.
  std::vector<SourceLine> source_of(u64 address) const;

  Target target{};
  u64 image_bytes = 0;
  std::map<std::string, KernelMetadata, std::less<>> kernels;
  std::vector<Symbol> symbols;  // Functions and variables, in order of address.
  std::vector<Section> sections;
  bool has_all_symbols = false;  // It has not been stripped.
  bool has_buffered_printf = false;

 private:
  struct Segment {
    u64 address;
    std::string_view bytes;
  };
  struct Relocation {
    u64 address;
    u64 value;  // From the image's start.
  };

  void read_header();
  void read_sections();
  void read_metadata(std::string_view packed);

  std::string bytes_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
  mutable std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
  std::vector<Segment> segments_;
  std::vector<Relocation> relocations_;
};

// The target in an ELF header, such as "gfx942"; a number for one that is unknown.
std::string target_of_code_object(std::string_view header);
// One in a program's memory, for as long as its headers say that it is.
std::string_view code_object_at(const void* start);

}  // namespace warpsmith::sim::amdgpu
