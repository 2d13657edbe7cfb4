// What the tensors and operations of a graph mean. Each function throws for a descriptor that is
// wrong, or that is not implemented.
#pragma once

#include "compat/cudnn/graph/descriptor.hpp"

namespace warpsmith::cudnn {

struct GraphTensor : Argument {
  // As tensor(), but it takes fp64 too.
  Tensor wide_tensor() const;

  std::int64_t id;
  std::int64_t alignment;
  bool is_virtual;  // It passes between operations, and the program gives it no memory.
};
GraphTensor graph_tensor(const Descriptor& tensor, const char* name);

cudnnConvolutionStruct convolution_settings(const Descriptor& convolution);

struct GraphOperation {
  std::vector<GraphTensor> inputs;
  GraphTensor result;
  std::function<void(Queue&, const std::vector<Tensor>& inputs, const Tensor& result)> run;
};
GraphOperation graph_operation(const Descriptor& operation);

// Each comes after those whose results it reads.
std::vector<GraphOperation> ordered_operations(const Descriptor& graph);

}  // namespace warpsmith::cudnn
