// cublasSetMatrix and its kind, which are the runtime's copies.
#include "compat/cublas/routines.hpp"
#include "compat/runtime/streams.hpp"

namespace warpsmith::cublas {
namespace {

void copy_columns(Direction direction, const Transfer& matrix, runtime::Handle stream, bool waits) {
  require_at_least(matrix.rows, 0, "the number of rows");
  require_at_least(matrix.columns, 0, "the number of columns or elements");
  require_at_least(matrix.element_bytes, 1, "elemSize");
  require_at_least(matrix.from_lead, 1, "the source's increment or leading dimension");
  require_at_least(matrix.to_lead, 1, "the destination's increment or leading dimension");
  const std::size_t bytes = matrix.element_bytes;
  const runtime::Size3 extent{matrix.rows * bytes, static_cast<std::size_t>(matrix.columns), 1};
  const auto side = [&](const void* data, std::int64_t lead) {
    return runtime::CopySide{.memory = {const_cast<void*>(data), lead * bytes, extent.x, extent.y}};
  };
  const bool is_to_host = direction == Direction::kToHost;
  try {
    runtime::submit(stream, runtime::copy_work({side(matrix.from, matrix.from_lead),
                                                side(matrix.to, matrix.to_lead), extent,
                                                is_to_host ? runtime::CopyKind::kDeviceToHost
                                                           : runtime::CopyKind::kHostToDevice}));
    // As in the runtime, the host waits for any copy into pageable memory.
    if (waits || (is_to_host && !sim::machine().memory().find(matrix.to) &&
                  !runtime::find_stream(stream).point.is_active())) {
      runtime::synchronize_stream(stream);
    }
  } catch (const runtime::Failure& failure) {
    throw stand_in::rejection(CUBLAS_STATUS_MAPPING_ERROR, "the copy failed with CUDA error {}",
                              static_cast<int>(failure.status));
  }
}

}  // namespace

void transfer(Direction direction, const Transfer& matrix) {
  copy_columns(direction, matrix, runtime::Handle::kNull, true);
}

void transfer_async(Direction direction, const Transfer& matrix, cudaStream_t stream) {
  copy_columns(direction, matrix, stand_in::handle_of(stream), false);
}

}  // namespace warpsmith::cublas
