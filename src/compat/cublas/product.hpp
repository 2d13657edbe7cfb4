// The one matrix product that cuBLAS's routines and cuBLASLt's come to.
#pragma once

#include "compat/cublas/wide.hpp"

namespace warpsmith::cublas {

struct Batch {
  std::int64_t count = 1;
  bool is_listed = false;  // Each operand's data is an array of pointers, on the device.
};

// A matrix, and the way to the others of its batch.
struct Operand {
  Operand(View view, const Matrix& given) : first(std::move(view)), given(given) {}

  // Calls for a listed batch take one matrix at a time; for the others there is one part.
  View part(const Queue& queue, Batch batch, std::int64_t index) const;

  View first;
  Matrix given;
};

inline std::int64_t parts_of(Batch batch) { return batch.is_listed ? batch.count : 1; }

// c = epilogue(alpha * a b + beta * c)
struct Product {
  // Throws unless the types suit each other. False if the result is empty.
  bool has_work() const;
  void operator()(Queue& queue) const;

  Scalar alpha;
  Operand a, b;
  Scalar beta;
  Operand c;
  Batch batch;
  bool allow_tf32 = false;
  Epilogue epilogue;
};

// c = alpha * a + beta * c, for any type. With a beta of 0, c is not read.
void add_scaled(Queue& queue, Number alpha, const View& a, Number beta, const View& c);

}  // namespace warpsmith::cublas
