#include "warpsmith/sample.hpp"

#include "api/access.hpp"
#include "ops/topk/sample/problem.hpp"

namespace warpsmith {

Operation sample(const Sampling& settings, const TensorDesc& logits,
                 const SamplingTensors& tensors) {
  const std::array<std::optional<TensorDesc>, sampler::kOperandCount> given{
      std::nullopt,  tensors.tokens, tensors.seed,  tensors.position,         tensors.temperature,
      tensors.top_k, tensors.top_p,  tensors.min_p, tensors.log_probabilities};
  sampler::Spec spec{.logits = sampler::as_rows(logits), .settings = settings};
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i])
      spec.columns[i] = sampler::as_column(*given[i], logits, sampler::kOperandNames[i]);
  }
  return ApiAccess::operation(std::make_shared<sampler::SampleProblem>(spec));
}

}  // namespace warpsmith
