#include "tune/numeric/site.hpp"

#include <algorithm>

#include "core/bulk.hpp"
#include "core/error.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"
#include "core/tensor.hpp"
#include "device/opencl/opencl_device.hpp"

namespace warpsmith::numeric {

static_assert(static_cast<DataType>(Type::kFp32) == DataType::kFp32 &&
              static_cast<DataType>(Type::kFp16) == DataType::kFp16 &&
              static_cast<DataType>(Type::kBf16) == DataType::kBf16);

Site::Site(Device& device, bool always_device) : device(device) {
  const DeviceInfo& info = device.info();
  on_host = !always_device && (info.simulated() || (info.backend == Backend::kOpenCl &&
                                                    !opencl::is_gpu_with_float64(info.index)));
}

LaunchShape Site::shape_for(std::uint64_t count) const {
  const std::int64_t blocks =
      std::clamp<std::int64_t>(ceil_div(count, kCheckThreads), 1, 8 * device.info().sm_count);
  return {.grid = {static_cast<u32>(blocks)}, .block = {kCheckThreads}};
}

SiteBuffer::SiteBuffer(const Site& site, std::int64_t bytes, std::string_view label) {
  if (site.on_host) {
    on_host_ = bulk_vector<std::byte>(bytes);
    data_ = on_host_.data();
  } else if (bytes > 0) {
    on_device_ = DeviceBuffer(site.device, bytes, label);
    data_ = on_device_.data();
    site.device.fill(data_, 0, bytes, nullptr);
  }
}

SiteBuffer::SiteBuffer(const Site& site, void* tensor, const TensorDesc& desc) : data_(tensor) {
  if (!site.on_host || tensor == nullptr || span_bytes(desc) == 0) return;
  on_host_ = bulk_vector<std::byte>(span_bytes(desc));
  data_ = on_host_.data();
  site.device.copy_to_host(data_, tensor, span_bytes(desc));
}

void for_host_pieces(std::uint64_t count,
                     const std::function<void(std::uint64_t, std::uint64_t)>& body) {
  parallel_for(ceil_div(count, kHostPiece), [&](std::uint64_t piece) {
    body(piece * kHostPiece, std::min(count, (piece + 1) * kHostPiece));
  });
}

std::vector<std::size_t> memory_order(const TensorDesc& tensor) {
  std::vector<std::size_t> order;
  for (std::size_t dim = tensor.shape.size(); dim-- > 0;) {
    if (tensor.shape[dim] > 1) order.push_back(dim);
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t dim) { return tensor.strides[dim]; });
  return order;
}

View view_of(const TensorDesc& tensor) {
  const std::vector<std::size_t> order = memory_order(tensor);
  if (order.size() > kMaxRank || tensor.dtype > DataType::kBf16) {
    throw bad_input("a {} tensor has {} dimensions; checks take fp32, fp16 or bf16, and at most {}",
                    name_of(tensor.dtype), order.size(), kMaxRank);
  }
  View view{.count = static_cast<u64>(element_count(tensor)),
            .type = static_cast<Type>(tensor.dtype),
            .dense = 1};
  std::int64_t dense_stride = 1;
  for (const std::size_t dim : order) {
    view.size[view.rank] = tensor.shape[dim];
    view.stride[view.rank++] = tensor.strides[dim];
    view.dense &= tensor.strides[dim] == dense_stride;
    dense_stride *= tensor.shape[dim];
  }
  return view;
}

TensorDesc without_gaps(const TensorDesc& tensor) {
  TensorDesc dense{tensor.dtype, tensor.shape, std::vector<std::int64_t>(tensor.shape.size())};
  std::int64_t stride = 1;
  for (const std::size_t dim : memory_order(tensor)) {
    dense.strides[dim] = stride;
    stride *= tensor.shape[dim];
  }
  return dense;
}

}  // namespace warpsmith::numeric
