#include "compat/cuda/cubin.hpp"

#include "fuzz.hpp"

void fuzz_one(std::string_view input) {
  using namespace warpsmith::cudart;
  std::size_t bytes = 0;
  for (const std::string& text : ptx_in_cubin(input)) bytes += text.size();
  require(bytes <= input.size(), "the PTX is no larger than its cubin");
  for (const auto& [kernel, registers] : registers_in_cubin(input)) {
    require(kernel.size() < input.size() && registers <= 255, "a count is one that a GPU can have");
  }
}
