// The functions of cuDNN's graph API. Every graph has one engine, which has no knobs and no notes,
// and runs the operations one by one.
#include <algorithm>

#include "compat/cudnn/convolution.hpp"
#include "compat/cudnn/graph/operations.hpp"

namespace warpsmith::cudnn {
namespace {

// The engine asks for a workspace, and spoils it, as this algorithm of the legacy API does.
constexpr int kAlgorithm = 1;

void finalize(Descriptor& descriptor);

Descriptor config_for(const Descriptor& graph) {
  Descriptor engine, config;
  engine.initialize(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  engine.put(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph);
  engine.put(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, Sizes{0});
  finalize(engine);
  config.initialize(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  config.put(CUDNN_ATTR_ENGINECFG_ENGINE, engine);
  finalize(config);
  return config;
}

const Descriptor& graph_of_engine(const Descriptor& engine) {
  if (const std::int64_t index = engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX); index != 0)
    throw not_supported("the engine's index is {}; the only one is 0", index);
  return engine.child(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
}

const Descriptor& graph_of_config(const Descriptor& config) {
  return graph_of_engine(
      config.child(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR));
}

const Descriptor& graph_of_plan(const Descriptor& plan) {
  return graph_of_config(
      plan.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
}

std::map<std::int64_t, void*> pointers_of(const Descriptor& pack) {
  const Sizes& ids = pack.integers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const Sizes& addresses = pack.integers(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  if (ids.size() != addresses.size())
    throw bad_param("the variant pack has {} ids and {} pointers", ids.size(), addresses.size());
  std::map<std::int64_t, void*> pointers;
  for (std::size_t i = 0; i < ids.size(); ++i)
    pointers[ids[i]] = reinterpret_cast<void*>(addresses[i]);
  return pointers;
}

// Reads the descriptor as its users will, so that a mistake is told by this call.
void finalize(Descriptor& descriptor) {
  const Sizes workspace{static_cast<std::int64_t>(workspace_bytes_of(kAlgorithm))};
  switch (descriptor.kind()) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR: graph_tensor(descriptor, "the tensor"); break;
    case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR: convolution_settings(descriptor); break;
    case CUDNN_BACKEND_POINTWISE_DESCRIPTOR: descriptor.integer(CUDNN_ATTR_POINTWISE_MODE); break;
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR: pointers_of(descriptor); break;
    case CUDNN_BACKEND_ENGINE_DESCRIPTOR: graph_of_engine(descriptor); break;
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
      ordered_operations(descriptor);
      descriptor.put(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, Sizes{1});
      break;
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
      descriptor.put(CUDNN_ATTR_ENGINEHEUR_RESULTS,
                     config_for(descriptor.child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH,
                                                 CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)));
      break;
    case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR:
      graph_of_config(descriptor);
      descriptor.put(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, workspace);
      break;
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
      graph_of_plan(descriptor);
      descriptor.put(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, workspace);
      break;
    default: graph_operation(descriptor);
  }
  descriptor.make_final();
}

// Gives each tensor that is not virtual its memory.
void bind(std::vector<GraphOperation>& operations, const Descriptor& pack) {
  const std::map<std::int64_t, void*> pointers = pointers_of(pack);
  const auto bind_tensor = [&](GraphTensor& tensor) {
    tensor.wide_tensor();
    if (tensor.is_virtual) return;
    const auto found = pointers.find(tensor.id);
    if (found == pointers.end() || found->second == nullptr)
      throw bad_param("the variant pack has no pointer for {}, of id {}", tensor.name, tensor.id);
    tensor.data = found->second;
    if (reinterpret_cast<std::uintptr_t>(tensor.data) % tensor.alignment == 0) return;
    throw stand_in::rejection(CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER,
                              "{} is at {}; its descriptor promises a multiple of {}", tensor.name,
                              tensor.data, tensor.alignment);
  };
  for (GraphOperation& operation : operations) {
    std::ranges::for_each(operation.inputs, bind_tensor);
    bind_tensor(operation.result);
  }
}

void run(Queue& queue, const std::vector<GraphOperation>& operations) {
  std::map<std::int64_t, Tensor> made;
  for (const GraphOperation& operation : operations) {
    std::vector<Tensor> inputs;
    inputs.reserve(operation.inputs.size());
    for (const GraphTensor& input : operation.inputs)
      inputs.push_back(made.contains(input.id) ? made.at(input.id) : input.wide_tensor());
    const Tensor result = operation.result.wide_tensor();
    made[operation.result.id] = operation.result.is_virtual ? queue.scratch(result.desc) : result;
    operation.run(queue, inputs, made.at(operation.result.id));
  }
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind,
                                           cudnnBackendDescriptor_t* pointer) {
  return api_call([&] {
    non_null(pointer, "descriptor");
    Descriptor descriptor;
    descriptor.initialize(kind);
    *pointer = stand_in::Objects<Descriptor>::create();
    Descriptor::named(*pointer, "descriptor") = descriptor;
  });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t pointer) {
  return destroy(static_cast<Descriptor*>(pointer));
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t pointer, Attribute name,
                                       cudnnBackendAttributeType_t type, std::int64_t count,
                                       const void* values) {
  return api_call([&] { Descriptor::named(pointer, "descriptor").set(name, type, count, values); });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t pointer, Attribute name,
                                       cudnnBackendAttributeType_t type, std::int64_t room,
                                       std::int64_t* count, void* values) {
  return api_call([&] {
    set_if_wanted(count, Descriptor::named(pointer, "descriptor").get(name, type, room, values));
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t pointer) {
  return api_call([&] { finalize(Descriptor::named(pointer, "descriptor")); });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan_pointer,
                                  cudnnBackendDescriptor_t pack_pointer) {
  return api_call([&] {
    const Descriptor& plan = Descriptor::named(plan_pointer, "executionPlan");
    const Descriptor& pack = Descriptor::named(pack_pointer, "variantPack");
    plan.require_final(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, "executionPlan");
    pack.require_final(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, "variantPack");
    std::vector<GraphOperation> operations = ordered_operations(graph_of_plan(plan));
    bind(operations, pack);
    const Workspace workspace(
        kAlgorithm, reinterpret_cast<void*>(pack.integer(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 0)),
        workspace_bytes_of(kAlgorithm));
    enqueue(stream_of(handle), [=](Queue& queue) {
      workspace.spoil(queue);
      run(queue, operations);
    });
  });
}

}  // extern "C"
}  // namespace warpsmith::cudnn
