#include "ops/conv/launch.hpp"

#include "core/tensor.hpp"
#include "matmul/mma/engine.hpp"
#include "ops/conv/layout.hpp"

namespace warpsmith::conv {

Argument operand_argument(const Spec& spec, OperandIndex operand) {
  return {std::string(operand_name(spec, operand)), BufferRef{operand}};
}

mm::L2Prefetch plan_prefetch(const Spec& spec, OperandIndex tensor, const DeviceInfo& device,
                             std::int64_t blocks) {
  return mm::plan_prefetch(span_bytes(describe(spec, tensor)), spec.alignment, device, blocks);
}

}  // namespace warpsmith::conv
