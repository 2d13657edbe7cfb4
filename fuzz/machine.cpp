#include "compat/gpgpu_sim/config.hpp"
#include "core/error.hpp"
#include "core/text_file.hpp"
#include "fuzz.hpp"

void fuzz_one(std::string_view input) {
  using namespace warpsmith;
  using namespace warpsmith::sim;
  using namespace warpsmith::gpgpu_sim;
  const std::string text = decode_text(input, "");
  const auto base = [](std::string_view) { return Description(); };
  const auto include = [&](const std::string& path) {
    if (path != "itself") throw bad_input("there is no such file");
    return std::string(text);
  };
  const Description description =
      is_gpgpu_config(text)
          ? interpret_gpgpu_options(parse_gpgpu_options(text, "", include), {}).description
          : parse_description(text, "", base);
  const Description again =
      must_succeed([&] { return parse_description(to_text(description), "", base); });
  require(again == description, "what is accepted is within the limits, and reads back");
}
