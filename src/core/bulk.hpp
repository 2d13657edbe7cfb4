// Vectors of hundreds of megabytes, whose page faults on one thread would take longer than all
// that the other threads do with them.
#pragma once

#include <cstddef>
#include <vector>

namespace warpsmith {

// Has the system back this memory now: in huge pages where it can, and on all the host's threads.
// Its contents are lost.
void populate(void* memory, std::size_t bytes);

template <class T>
std::vector<T> bulk_vector(std::size_t count) {
  std::vector<T> values;
  values.reserve(count);
  populate(values.data(), count * sizeof(T));
  values.resize(count);
  return values;
}

}  // namespace warpsmith
