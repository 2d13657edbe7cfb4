// cuDNN's graph API, called as PyTorch calls it.
#include "client.hpp"

namespace {

using Longs = std::vector<std::int64_t>;
using Attribute = cudnnBackendAttributeName_t;

// Keeps the first status that is no success.
class Node {
 public:
  explicit Node(cudnnBackendDescriptorType_t type) {
    void* made = nullptr;
    note(cudnnBackendCreateDescriptor(type, &made));
    desc_ = {made, cudnnBackendDestroyDescriptor};
  }

  template <class T>
  Node& set(int name, cudnnBackendAttributeType_t type, const std::vector<T>& values) {
    return note(cudnnBackendSetAttribute(desc(), unknown<Attribute>(name), type, std::ssize(values),
                                         static_cast<const void*>(values.data())));
  }
  Node& set(int name, const Longs& values) { return set(name, CUDNN_TYPE_INT64, values); }
  Node& link(int name, const std::vector<Node>& nodes) {
    std::vector<void*> descs;
    for (const Node& node : nodes) {
      note(node.status);
      descs.push_back(node.desc());
      children_.push_back(node);
    }
    return status == 0 ? set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, descs) : *this;
  }
  Node& finish() { return status == 0 ? note(cudnnBackendFinalize(desc())) : *this; }
  void* desc() const { return desc_.get(); }

  int status = 0;

 private:
  Node& note(int result) {
    if (status == 0) status = result;
    return *this;
  }

  std::shared_ptr<void> desc_;
  std::vector<Node> children_;
};

// The attributes that give a handle are deprecated, but PyTorch sets them.
constexpr int kGraphHandle = 800, kPlanHandle = 400;

// In channels-last order, which every engine takes.
Node tensor(std::int64_t id, const Longs& shape, cudnnDataType_t type, bool is_virtual = false) {
  return Node(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, std::vector{type})
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, shape)
      .set(CUDNN_ATTR_TENSOR_STRIDES,
           {shape[1] * shape[2] * shape[3], 1, shape[1] * shape[3], shape[1]})
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, std::vector<char>{is_virtual})
      .finish();
}

Node pointwise(cudnnPointwiseMode_t mode, const std::vector<Node>& inputs, const Node& y,
               float alpha2 = 1) {
  Node operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation
      .link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
            {Node(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                 .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, std::vector{mode})
                 .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, std::vector{kFloat})
                 .finish()})
      .link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {inputs[0]})
      .link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {y});
  if (inputs.size() == 2) {
    operation.link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {inputs[1]})
        .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT, Floats{alpha2});
  }
  return operation.finish();
}

struct Layer {
  Node convolution() const {
    return Node(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
        .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
             std::vector{type == kDouble ? kDouble : kFloat})
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
             std::vector{CUDNN_CROSS_CORRELATION})
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
        .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {1, 0})
        .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {1, 0})
        .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, {1, 1})
        .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {1, 2})
        .finish();
  }

  // Each pass numbers its attributes from alpha: beta, the convolution, and then w, x and y.
  Node pass(cudnnBackendDescriptorType_t kind, int first, const Node& result) const {
    Node operation(kind);
    for (const auto& [name, value] : {std::pair(first, alpha), std::pair(first + 1, beta)}) {
      if (type == kDouble) operation.set(name, CUDNN_TYPE_DOUBLE, Doubles{value});
      if (type != kDouble) operation.set(name, CUDNN_TYPE_FLOAT, Floats{value});
    }
    return operation.link(first + 2, {convolution()})
        .link(first + 3, {tensor('w', w, type)})
        .link(first + 4, {tensor('x', x, type)})
        .link(first + 5, {result})
        .finish();
  }
  Node forward(const Node& result) const {
    return pass(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, result);
  }

  // `ids` has a letter for each tensor that needs memory.
  void run(const std::string& name, const std::vector<Node>& operations, const std::string& ids,
           char result) const {
    const Cudnn owned;
    const std::vector<cudnnHandle_t> handle{owned};
    const Node graph = Node(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                           .link(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations)
                           .set(kGraphHandle, CUDNN_TYPE_HANDLE, handle)
                           .finish();
    const Node heuristics = Node(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                                .link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
                                .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE,
                                     std::vector{CUDNN_HEUR_MODE_INSTANT})
                                .finish();
    if (heuristics.status != 0) return show(name, heuristics.status);
    std::vector<Node> configs;
    std::vector<void*> descs(32);
    for (void*& desc : descs)
      desc = configs.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).desc();
    std::int64_t count = 0;
    cudnnBackendGetAttribute(heuristics.desc(), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                             CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(descs), &count,
                             static_cast<void*>(descs.data()));
    for (std::int64_t i = 0; i < count; ++i) {
      const Node plan = Node(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                            .set(kPlanHandle, CUDNN_TYPE_HANDLE, handle)
                            .link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {configs[i]})
                            .finish();
      if (plan.status == 0) return execute(name, owned, plan, ids, result);
    }
    show(name, CUDNN_STATUS_NOT_SUPPORTED);
  }

  void execute(const std::string& name, cudnnHandle_t handle, const Node& plan,
               const std::string& ids, char result) const {
    std::int64_t bytes = 0;
    cudnnBackendGetAttribute(plan.desc(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                             CUDNN_TYPE_INT64, 1, nullptr, &bytes);
    const Buffer workspace(kFloat, bytes / 4 + 1, 0);
    std::vector<Buffer> buffers;
    std::vector<void*> pointers;
    for (const char id : ids) pointers.push_back(buffers.emplace_back(type, 600, id));
    const Node pack = Node(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                          .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, Longs(ids.begin(), ids.end()))
                          .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers)
                          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR,
                               std::vector<void*>{workspace})
                          .finish();
    show(name, cudnnBackendExecute(handle, plan.desc(), pack.desc()), {buffers[ids.find(result)]});
  }

  void run_passes(const std::string& name) const {
    const Node output = tensor('y', y, type);
    run(name + " forward", {forward(output)}, "xwy", 'y');
    run(name + " data",
        {pass(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, output)},
        "xwy", 'x');
    run(name + " filter",
        {pass(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, output)},
        "xwy", 'w');
  }

  void run_fused(const std::string& name) const {
    const Node sums = tensor('s', y, kFloat, true), added = tensor('a', y, kFloat, true),
               biased = tensor('t', y, kFloat, true);
    run(name,
        {forward(sums), pointwise(CUDNN_POINTWISE_ADD, {sums, tensor('z', y, type)}, added, kBeta),
         pointwise(CUDNN_POINTWISE_ADD, {added, tensor('b', {1, y[1], 1, 1}, type)}, biased),
         pointwise(CUDNN_POINTWISE_RELU_FWD, {biased}, tensor('y', y, type))},
        "xwyzb", 'y');
  }

  cudnnDataType_t type = kFloat;
  Longs x = {2, 8, 5, 7}, w = {8, 8, 3, 2}, y = {2, 8, 5, 3};
  float alpha = 1, beta = 0;
};

CASE(graph_convolution) {
  Layer{}.run_passes("float");
  Layer{kHalf}.run_passes("fp16");
  Layer{kDouble}.run_passes("double");
  Layer{.alpha = kAlpha, .beta = kBeta}.run_passes("blended");
  Layer{.w = {8, 2, 3, 2}}.run_passes("grouped");
  Layer{.y = {2, 8, 4, 3}}.run_passes("other y");
  Layer{}.run_fused("float fused");
  Layer{kHalf}.run_fused("fp16 fused");
}

CASE(graph_descriptors) {
  const Node made = tensor('x', {2, 8, 5, 7}, kHalf);
  Longs shape(8);
  std::int64_t count = 0;
  const auto get_shape = [&](const Node& node) {
    return cudnnBackendGetAttribute(node.desc(), CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 8,
                                    &count, shape.data());
  };
  SHOW_NUMBERS("shape", get_shape(made), count, shape[0], shape[3]);
  show("set when final", Node(made).set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {1}).status);
  const auto fresh = [] { return Node(CUDNN_BACKEND_TENSOR_DESCRIPTOR); };
  show("get when not final", get_shape(fresh()));
  show("nothing set", fresh().finish().status);
  show("other type", fresh().set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_FLOAT, Floats{1}).status);
  show("another's attribute", fresh().set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2}).status);
}

}  // namespace
