#include "compat/hip/bundle.hpp"

#include "fuzz.hpp"

void fuzz_one(std::string_view input) {
  using namespace warpsmith::hip_runtime;
  const std::vector<std::string> targets = targets_of_bundle(input);
  require(is_bundle(input), "what is accepted is a bundle");
  for (const std::string& target : targets) {
    require(unpack_code_object(input, target).has_value(), "each target that it lists has code");
  }
}
