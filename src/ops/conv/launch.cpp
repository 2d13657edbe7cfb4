#include "ops/conv/launch.hpp"

#include "ops/conv/layout.hpp"

namespace warpsmith::conv {

Argument operand_argument(const Spec& spec, OperandIndex operand) {
  return {std::string(operand_name(spec, operand)), BufferRef{operand}};
}

}  // namespace warpsmith::conv
