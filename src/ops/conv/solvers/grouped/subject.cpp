#include "ops/conv/solvers/grouped/subject.hpp"

#include "matmul/statistics.hpp"
#include "ops/conv/launch.hpp"
#include "ops/conv/split_sum.hpp"
#include "tune/delegate.hpp"

namespace warpsmith::conv::grouped {

Subject::Subject(const ConvProblem& problem) : spec(problem.spec()), weights(spec) {}

Subject::Subject(const PrologueProblem& problem)
    : spec(problem.pass().spec()), weights(spec), prologue(problem.prologue()) {}

Subject::Subject(const BothGradientsProblem& problem)
    : spec(problem.data().pass().spec()),
      weights(problem.weights().spec()),
      prologue(problem.data().prologue()),
      with_dw(problem.x_from_saved() ? kDwFromSaved : kDwFromX) {
  prologue->writes = false;
}

Geometry Subject::geometry() const {
  Geometry geometry(spec);
  geometry.prologue = prologue;
  geometry.with_dw = with_dw;
  return geometry;
}

Recipe Subject::recipe(Launch launch, Value params, const Sums& sums) const {
  const Geometry geometry(spec);
  const bool finds_both = with_dw != kNoDw;
  Recipe recipe;
  const OperandIndex source = spec.pass == Pass::kBackwardData ? kY : kX;
  launch.arguments = {operand_argument(spec, source),
                      operand_argument(spec, geometry.weight_gradient ? kY : kW),
                      operand_argument(spec, spec.result())};
  if (prologue) mm::make_operand(recipe, launch, *prologue, tensor_view(spec, source), 0);

  const Epilogue& epilogue = geometry.epilogue;
  const Int parts = sums.splits / epilogue.images();
  const BufferRef statistics =
      epilogue.has_statistics() ? mm::reserve_statistics(recipe, epilogue, parts) : BufferRef{kW};
  const BufferRef partials =
      sums.writes_partials ? reserve_partials(recipe, weights, sums.splits) : BufferRef{kW};
  if (!geometry.weight_gradient) {
    launch.arguments.insert(
        launch.arguments.end(),
        {{"statistics", statistics},
         {"x", BufferRef{finds_both ? int{BothGradientsProblem::kInput} : kW}}});
  }
  if (geometry.weight_gradient || finds_both)
    recipe.arithmetic.longest_sum = std::max<Int>(sums.products, finds_both ? geometry.taps() : 0);
  launch.arguments.push_back({"partials", partials});
  launch.arguments.push_back({"params", std::move(params)});
  add_epilogue(launch, sums.writes_partials && !finds_both ? Epilogue{} : spec.epilogue);
  recipe.launches.push_back(std::move(launch));
  if (epilogue.has_statistics()) mm::append_statistics_merge(recipe, epilogue, statistics, parts);
  if (sums.writes_partials) {
    Recipe sum;
    append_split_sum(sum, weights, partials, sums.splits, geometry.channels_last);
    append_recipe(recipe, std::move(sum),
                  {{kW, {finds_both ? int{BothGradientsProblem::kWeightGradient} : kW}}});
  }
  return recipe;
}

}  // namespace warpsmith::conv::grouped
