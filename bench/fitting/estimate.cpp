// The cost models as a service to bench/fit.py. Each request is a line, and so is its answer.
//   constants                    FILE:LINE=VALUE of each Fitted constant
//   add SOLVER:CONFIG PROBLEM    1 if the solver accepts that, which is then its next row; else 0
//   estimate SOLVER VALUE...     its model's estimates of its rows, with those constants
//   corrected SOLVER             the library's estimates, which may have corrections too
//   traits SOLVER                the names of a convolution's traits, then those of each row
#include <fmt/core.h>

#include <cstdio>
#include <iostream>
#include <map>
#include <sstream>

#include "device/device.hpp"
#include "ops/conv/problem.hpp"
#include "ops/conv/solvers/corrections/corrected.hpp"
#include "ops/conv/solvers/corrections/traits.hpp"
#include "ops/operations.hpp"
#include "tune/cost.hpp"
#include "tune/solver_filter.hpp"

namespace warpsmith {
namespace {

struct Row {
  std::shared_ptr<const Problem> problem;
  Selector selector;
};

double modelled_us(const Row& row, const DeviceInfo& device) {
  return conv::uncorrected(*row.selector.solver)
      .estimate_us(*row.problem, device, row.selector.fields);
}

void print_traits(const std::vector<Row>& rows, const DeviceInfo& device) {
#define WS_NAME(name) #name " "
#define WS_PRINT(name) fmt::print("{} ", traits.name);
  fmt::print(WS_CONV_TRAITS(WS_NAME));
  for (const Row& row : rows) {
    const conv::Spec& spec = dynamic_cast<const conv::ConvProblem&>(*row.problem).spec();
    const conv::Traits traits =
        conv::traits_of(spec, device, row.selector.fields, modelled_us(row, device));
    WS_CONV_TRAITS(WS_PRINT)
  }
}

void serve() {
  DeviceInfo device = open_device("sim:h100").info();
  device.backend = Backend::kCuda;
  std::map<std::string, std::vector<Row>, std::less<>> rows;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    std::string request, name;
    words >> request >> name;
    if (request == "constants") {
      for (const Fitted* constant : Fitted::all()) {
        const std::string_view file = constant->place().file_name();
        fmt::print("{}:{}={} ", file.substr(file.rfind("src/")), constant->place().line(),
                   double{*constant});
      }
    } else if (request == "add") {
      const auto problem = parse_problems(line.substr(words.tellg())).at(0);
      const Selector selector = parse_selectors(name, "a sweep", problem->solvers()).at(0);
      const bool is_accepted = !selector.solver->refusal(*problem, device) &&
                               selector.solver->accepts(*problem, device, selector.fields);
      if (is_accepted) rows[name.substr(0, name.find(':'))].push_back({problem, selector});
      fmt::print("{:d}", is_accepted);
    } else if (request == "corrected") {
      for (const auto& [problem, selector] : rows.at(name)) {
        fmt::print("{} ", selector.solver->estimate_us(*problem, device, selector.fields));
      }
    } else if (request == "traits") {
      print_traits(rows.at(name), device);
    } else {
      for (const Fitted* constant : Fitted::all()) {
        if (double value = 0; words >> value) constant->try_value(value);
      }
      for (const Row& row : rows.at(name)) fmt::print("{} ", modelled_us(row, device));
    }
    fmt::print("\n");
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace warpsmith

int main() try {
  warpsmith::serve();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
