#include "sim/suppressions.hpp"

#include "fuzz.hpp"

void fuzz_one(std::string_view input) {
  using namespace warpsmith::sim;
  const Report report{.defect = Defect::kSharedRace,
                      .sites = {{.kernel = "void scan<4>(int*)", .source = {{"a/scan.cu", 88}}}}};
  for (const Suppression& known : parse_suppressions(input, "known")) {
    require(!known.matches(report) || known.defect == report.defect, "only its own kind is hidden");
  }
}
