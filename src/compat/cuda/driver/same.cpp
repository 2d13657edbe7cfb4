// The functions that are the runtime's under another name.
#include "compat/cuda/driver/forwarding.hpp"

namespace warpsmith::cudart {

// NOLINTBEGIN(readability-redundant-declaration): several have one counterpart.
#define SAME(name, counterpart)                                           \
  CUDART_EXPORT Status counterpart(WORD_PARAMETERS);                      \
  DRIVER_EXPORT Status name(WORD_PARAMETERS) {                            \
    return as_driver([&] { return counterpart(WORD_ARGUMENTS); }, #name); \
  }
#include "compat/cuda/driver/same.def"
// NOLINTEND(readability-redundant-declaration)

}  // namespace warpsmith::cudart
