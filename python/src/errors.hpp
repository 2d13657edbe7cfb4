#pragma once

#include "warpsmith/error.hpp"

namespace warpsmith::python {

// Sets Python's error indicator to the class of warpsmith._errors for the error's kind.
void set_python_error(const Error& error);

}  // namespace warpsmith::python
