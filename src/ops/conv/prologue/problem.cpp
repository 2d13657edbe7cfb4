#include "ops/conv/prologue/problem.hpp"

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "kernel/activation.hpp"
#include "matmul/statistics.hpp"
#include "ops/conv/layout.hpp"

namespace warpsmith::conv {
namespace {

constexpr Flag kFlags[] = {
    {'\0', "prologue", "0", "1 makes the first pass's input from another tensor and coefficients"},
    {'\0', "prologue_addend", "0", "1 adds a second tensor; 2 scales it by a fourth coefficient"},
    {'\0', "prologue_activation", "identity", "identity, relu, relu6 or leaky_relu"},
    {'\0', "prologue_slope", "0.01", "of the prologue's leaky_relu, below 0"},
    {'\0', "prologue_mask", "0", "1 also writes where the prologue's activation passed"},
    {'\0', "prologue_writes", "1", "0 leaves what the prologue makes unwritten"}};

}  // namespace

PrologueProblem::PrologueProblem(const Spec& spec, const Prologue& prologue) : pass_(spec) {
  if (spec.pass == Pass::kBackwardWeights && prologue.writes) {
    throw bad_input("the weight gradient takes no prologue that writes what it makes");
  }
  prologue_ = mm::checked(prologue, made());
}

mm::View PrologueProblem::made() const {
  return tensor_view(pass_.spec(), pass_.spec().pass == Pass::kBackwardData ? kY : kX);
}

std::span<const Flag> prologue_flags() { return kFlags; }

std::optional<Prologue> read_prologue(const FlagValues& flags) {
  if (!flags.is_on("prologue")) {
    for (const Flag& flag : std::span(kFlags).subspan(1)) {
      if (flags.is_given(flag.name)) throw bad_input("--{} needs --prologue 1", flag.name);
    }
    return std::nullopt;
  }
  const std::int64_t addend = flags.integer("prologue_addend", 0, 2);
  return Prologue{addend > 0,
                  addend == 2,
                  activation_named(to_lower(flags.value("prologue_activation"))),
                  flags.real("prologue_slope"),
                  flags.is_on("prologue_mask"),
                  flags.is_on("prologue_writes")};
}

std::string PrologueProblem::text() const {
  const Prologue& p = prologue_;
  std::string line = pass_.text() + " --prologue 1";
  if (p.addend) line += fmt::format(" --prologue_addend {}", 1 + p.scales_addend);
  if (p.activation != Prologue{}.activation) {
    line += fmt::format(" --prologue_activation {}", name_of(p.activation));
  }
  if (p.slope != Prologue{}.slope) line += fmt::format(" --prologue_slope {}", p.slope);
  if (!p.writes) line += " --prologue_writes 0";
  return p.mask ? line + " --prologue_mask 1" : line;
}

std::vector<Operand> PrologueProblem::operands() const {
  std::vector<Operand> operands = pass_.operands();
  operands[made().buffer.operand].access = prologue_.writes ? Access::kWrite : Access::kUnused;
  std::ranges::move(mm::prologue_operands(prologue_, made()), std::back_inserter(operands));
  return operands;
}

Work PrologueProblem::work() const {
  Work work = pass_.work();
  work.bytes_read += prologue_.addend ? made().bytes() : 0;
  work.bytes_written += prologue_.writes * made().bytes() +
                        (prologue_.mask ? ceil_div(element_count(made().desc()), 8) : 0);
  return work;
}

std::unique_ptr<Problem> PrologueProblem::with_alignment(int bytes) const {
  Spec changed = pass_.spec();
  changed.alignment = bytes;
  return std::make_unique<PrologueProblem>(changed, prologue_);
}

std::span<const Solver* const> prologue_solvers() {
  static const std::vector<const Solver*> kSolvers = [] {
    std::vector solvers{&hopper_prologue_solver(), &separate_prologue_solver(),
                        &few_channels_expand_prologue_solver(),
                        &few_channels_contract_prologue_solver(),
                        &few_channels_correlate_prologue_solver()};
    std::ranges::copy(grouped_prologue_solvers(), std::back_inserter(solvers));
    std::ranges::copy(engine_prologue_solvers(), std::back_inserter(solvers));
    return solvers;
  }();
  return kSolvers;
}

std::span<const Solver* const> PrologueProblem::solvers() const {
  const auto output_of = [](const Problem& problem) {
    const Spec& spec = dynamic_cast<const PrologueProblem&>(problem).pass().spec();
    return mm::SolversWithStatistics::Output{tensor_view(spec, spec.result()), spec.epilogue};
  };
  static const mm::SolversWithStatistics kWithStatistics(prologue_solvers(), output_of,
                                                         &separate_prologue_solver());
  return pass_.spec().epilogue.has_statistics() ? kWithStatistics.all() : prologue_solvers();
}

}  // namespace warpsmith::conv
