#include "compat/cublas/solvers.hpp"

#include "compat/linalg/factors.hpp"
#include "compat/linalg/spectra.hpp"

namespace warpsmith::cublas {
namespace {

using linalg::Index;
using stand_in::Elements, stand_in::Numbers;
using Host = linalg::Matrix;

// Of a matrix, what a call may touch.
enum class Part { kWhole, kLower, kUpper, kBelowDiagonal, kAboveDiagonal };

bool holds(Part part, Index row, Index column) {
  switch (part) {
    case Part::kLower: return row >= column;
    case Part::kUpper: return row <= column;
    case Part::kBelowDiagonal: return row > column;
    case Part::kAboveDiagonal: return row < column;
    default: return true;
  }
}

Part part_of(cublasFillMode_t fill) {
  require_within(fill, CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER, "uplo");
  return fill == CUBLAS_FILL_MODE_LOWER ? Part::kLower : Part::kUpper;
}

// One member of a batch, at its turn on the stream.
struct Turn {
  Queue& queue;
  Batch batch;
  Index index;
};

template <class Body>
Work for_each_member(Batch batch, Body body) {
  require_at_least(batch.count, 0, "batchSize");
  return [=](Queue& queue) {
    for (Index i = 0; i < batch.count; ++i) body(Turn{queue, batch, i});
  };
}

// A matrix argument. What is outside its part reads as 0, and is not written.
class Stored {
 public:
  Stored(const Matrix& given, Index rows, Index columns, const char* name, Part part = Part::kWhole)
      : operand_(matrix_view(given, CUBLAS_OP_N, rows, columns, name), given),
        rows_(rows),
        columns_(columns),
        part_(part),
        name_(name) {
    if (std::min(rows, columns) < 0)
      throw invalid_value("{} is {}x{}; no size may be negative", name, rows, columns);
  }

  Host read(const Turn& turn) const {
    const Numbers values = elements(turn).read(turn.queue);
    Host matrix = Host::zeros(rows_, columns_);
    auto next = values.begin();
    for_each_place([&](Index i, Index j) { matrix(i, j) = *next++; });
    return matrix;
  }

  void write(const Turn& turn, const Host& matrix) const {
    Numbers values;
    for_each_place([&](Index i, Index j) { values.push_back(matrix(i, j)); });
    elements(turn).write(turn.queue, values);
  }

  // For a Hermitian matrix or its factor, of which the host keeps the lower triangle.
  Host as_lower(const Host& matrix) const {
    return part_ == Part::kUpper ? matrix.adjoint() : matrix;
  }

 private:
  template <class Visit>
  void for_each_place(const Visit& visit) const {
    for (Index j = 0; j < columns_; ++j) {
      for (Index i = 0; i < rows_; ++i) {
        if (holds(part_, i, j)) visit(i, j);
      }
    }
  }

  Elements elements(const Turn& turn) const {
    const Matrix& given = operand_.given;
    Elements all{given.data, given.type};
    if (rows_ == 0 || columns_ == 0) return all;
    non_null(given.data, name_);  // Not sooner, since that of an empty batch may be null.
    const bool is_listed = turn.batch.is_listed;
    if (is_listed) all.data = operand_.part(turn.queue, turn.batch, turn.index).data;
    const Index start = is_listed ? 0 : turn.index * given.batch_stride;
    for_each_place([&](Index i, Index j) { all.offsets.push_back(start + i + j * given.lead); });
    return all;
  }

  Operand operand_;
  Index rows_, columns_;
  Part part_;
  const char* name_;
};

Elements member_of(Vectors vectors, Index length, const Turn& turn) {
  Elements elements =
      stand_in::first_elements(vectors.data, vectors.type, vectors.data != nullptr ? length : 0);
  for (Index& offset : elements.offsets) offset += turn.index * length;
  return elements;
}

void write_info(const Turn& turn, int* info, int value) {
  member_of({info}, 1, turn).write(turn.queue, {Number(value)});
}

std::vector<Index> read_pivots(const Turn& turn, Vectors pivots, Index n) {
  std::vector<Index> rows;
  for (const Number row : member_of(pivots, n, turn).read(turn.queue)) {
    rows.push_back(static_cast<Index>(row.real()));
    if (rows.back() < 1 || rows.back() > n)
      throw invalid_value("a pivot is {}; each must be from 1 to {}", rows.back(), n);
  }
  return rows;
}

int first_zero_on_diagonal(const Host& a) {
  for (Index k = 0; k < a.columns; ++k) {
    if (a(k, k) == 0.0) return static_cast<int>(k + 1);
  }
  return 0;
}

void require_operation(cublasOperation_t op) {
  require_within(op, CUBLAS_OP_N, CUBLAS_OP_C, "trans");
}

bool is_left(cublasSideMode_t side) {
  require_within(side, CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT, "side");
  return side == CUBLAS_SIDE_LEFT;
}

void require_ordered(Index less, Index more, const char* names) {
  if (less > more)
    throw invalid_value("{} are {} and {}; the first must not be greater", names, less, more);
}

}  // namespace

Work trsm(TriangularSystem system, Index m, Index n, Scalar alpha, const Matrix& a, const Matrix& b,
          Batch batch) {
  require_operation(system.op);
  require_within(system.diagonal, CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT, "diag");
  const bool from_left = is_left(system.side), is_unit = system.diagonal == CUBLAS_DIAG_UNIT;
  const bool is_lower = part_of(system.fill) == Part::kLower;
  const Part strict = is_lower ? Part::kBelowDiagonal : Part::kAboveDiagonal;
  const Stored sides(b, m, n, "B");
  const Stored triangle(a, from_left ? m : n, from_left ? m : n, "A",
                        is_unit ? strict : part_of(system.fill));
  return for_each_member(batch, [=](const Turn& turn) {
    const Number factor = alpha.read(turn.queue);
    if (factor == 0.0 || m == 0 || n == 0) return sides.write(turn, Host::zeros(m, n));
    Host matrix = triangle.read(turn), x = sides.read(turn);
    if (system.op != CUBLAS_OP_N) matrix = matrix.transposed(system.op == CUBLAS_OP_C);
    // A system from the right is the transpose of one from the left.
    if (!from_left) matrix = matrix.transposed(false), x = x.transposed(false);
    for (Number& value : x.values) value *= factor;
    solve_triangular(matrix, {is_lower == ((system.op == CUBLAS_OP_N) == from_left), is_unit}, x);
    sides.write(turn, from_left ? x : x.transposed(false));
  });
}

Work getrf(Index m, Index n, const Matrix& a, Vectors pivots, int* info, Batch batch) {
  return for_each_member(batch, [=, stored = Stored(a, m, n, "A")](const Turn& turn) {
    Host lu = stored.read(turn);
    std::vector<Index> rows;
    write_info(turn, info, factor_lu(lu, pivots.data != nullptr ? &rows : nullptr));
    stored.write(turn, lu);
    member_of(pivots, std::min(m, n), turn).write(turn.queue, Numbers(rows.begin(), rows.end()));
  });
}

Work getrs(cublasOperation_t op, Index n, Index columns, const Matrix& lu, Vectors pivots,
           const Matrix& b, Batch batch) {
  require_operation(op);
  const Stored factors(lu, n, n, "A"), sides(b, n, columns, "B");
  return for_each_member(batch, [=](const Turn& turn) {
    using enum linalg::Operation;
    Host x = sides.read(turn);
    solve_lu(factors.read(turn), read_pivots(turn, pivots, n),
             op == CUBLAS_OP_N   ? kPlain
             : op == CUBLAS_OP_T ? kTranspose
                                 : kAdjoint,
             x);
    sides.write(turn, x);
  });
}

Work getri(Index n, const Matrix& lu, Vectors pivots, const Matrix& inverse, int* info,
           Batch batch) {
  const Stored factors(lu, n, n, "A"), result(inverse, n, n, "C");
  return for_each_member(batch, [=](const Turn& turn) {
    const Host matrix = factors.read(turn);
    Host x = Host::identity(n, n);
    solve_lu(matrix, read_pivots(turn, pivots, n), linalg::Operation::kPlain, x);
    result.write(turn, x);
    write_info(turn, info, first_zero_on_diagonal(matrix));
  });
}

Work potrf(cublasFillMode_t fill, Index n, const Matrix& a, int* info, Batch batch) {
  return for_each_member(batch,
                         [=, stored = Stored(a, n, n, "A", part_of(fill))](const Turn& turn) {
                           Host lower = stored.as_lower(stored.read(turn));
                           write_info(turn, info, factor_cholesky(lower));
                           stored.write(turn, stored.as_lower(lower));
                         });
}

Work potrs(cublasFillMode_t fill, Index n, Index columns, const Matrix& factor, const Matrix& b,
           Batch batch) {
  const Stored triangle(factor, n, n, "A", part_of(fill)), sides(b, n, columns, "B");
  return for_each_member(batch, [=](const Turn& turn) {
    Host x = sides.read(turn);
    solve_cholesky(triangle.as_lower(triangle.read(turn)), x);
    sides.write(turn, x);
  });
}

Work geqrf(Index m, Index n, const Matrix& a, Matrix scales, Batch batch) {
  const Index count = std::min(m, n);
  scales.lead = std::max<Index>(count, 1);
  const Stored stored(a, m, n, "A"), column(scales, count, 1, "tau");
  return for_each_member(batch, [=](const Turn& turn) {
    Host qr = stored.read(turn);
    column.write(turn, {count, 1, factor_qr(qr)});
    stored.write(turn, qr);
  });
}

Work orgqr(Index m, Index n, Index k, const Matrix& qr, const void* scales) {
  require_ordered(n, m, "n and m");
  require_ordered(k, n, "k and n");
  const Stored reflectors(qr, m, k, "A", Part::kBelowDiagonal), result(qr, m, n, "A");
  if (k > 0) non_null(scales, "tau");
  return for_each_member({}, [=](const Turn& turn) {
    Host q = Host::identity(m, n);
    apply_q(reflectors.read(turn), member_of({scales, qr.type}, k, turn).read(turn.queue), false,
            q);
    result.write(turn, q);
  });
}

Work ormqr(cublasSideMode_t side, cublasOperation_t op, Index m, Index n, Index k, const Matrix& qr,
           const void* scales, const Matrix& c) {
  require_operation(op);
  if (op == CUBLAS_OP_T && c.type.is_complex)
    throw invalid_value("trans is CUBLAS_OP_T; for complex numbers it must be N or C");
  const bool from_left = is_left(side);
  require_ordered(k, from_left ? m : n, "k and the order of Q");
  const Stored reflectors(qr, from_left ? m : n, k, "A", Part::kBelowDiagonal),
      result(c, m, n, "C");
  if (k > 0) non_null(scales, "tau");
  return for_each_member({}, [=](const Turn& turn) {
    Host x = from_left ? result.read(turn) : result.read(turn).adjoint();
    apply_q(reflectors.read(turn), member_of({scales, qr.type}, k, turn).read(turn.queue),
            (op != CUBLAS_OP_N) == from_left, x);
    result.write(turn, from_left ? x : x.adjoint());
  });
}

Work gels(Index m, Index n, Index columns, const Matrix& a, const Matrix& c, int* info,
          Batch batch) {
  if (m < n) throw not_supported("A is {}x{}; it must have no more columns than rows", m, n);
  const Stored stored(a, m, n, "A"), sides(c, m, columns, "C");
  return for_each_member(batch, [=](const Turn& turn) {
    Host qr = stored.read(turn), x = sides.read(turn);
    const Numbers scales = factor_qr(qr);
    apply_q(qr, scales, true, x);
    solve_triangular(qr, {}, x);
    stored.write(turn, qr);
    sides.write(turn, x);
    write_info(turn, info, first_zero_on_diagonal(qr));
  });
}

Work syev(bool wants_vectors, cublasFillMode_t fill, Index n, const Matrix& a, const void* values,
          int* info, Batch batch) {
  const Stored triangle(a, n, n, "A", part_of(fill)), whole(a, n, n, "A");
  if (n > 0 && batch.count > 0) non_null(values, "W");
  return for_each_member(batch, [=](const Turn& turn) {
    const linalg::Spectrum spectrum = eigenvalues(triangle.as_lower(triangle.read(turn)));
    member_of({values, a.type.real}, n, turn).write(turn.queue, spectrum.values);
    if (wants_vectors) whole.write(turn, spectrum.right);
    write_info(turn, info, spectrum.has_converged ? 0 : static_cast<int>(n + 1));
  });
}

Work gesvd(Index m, Index n, const Matrix& a, const void* values, const SingularVectors& left,
           const SingularVectors& right, int* info, Batch batch) {
  using enum SingularVectors::Extent;
  const Index count = std::min(m, n);
  const auto place_of = [&](const SingularVectors& vectors, Index rows,
                            const char* name) -> std::optional<Stored> {
    if (vectors.extent == kNone) return std::nullopt;
    const Index kept = vectors.extent == kFull ? rows : count;
    return Stored(vectors.matrix, vectors.is_adjoint ? kept : rows,
                  vectors.is_adjoint ? rows : kept, name);
  };
  const Stored stored(a, m, n, "A");
  if (count > 0 && batch.count > 0) non_null(values, "S");
  return for_each_member(
      batch, [=, u = place_of(left, m, "U"), v = place_of(right, n, "V")](const Turn& turn) {
        const linalg::Spectrum spectrum =
            singular_values(stored.read(turn), left.extent == kFull || right.extent == kFull);
        member_of({values, a.type.real}, count, turn).write(turn.queue, spectrum.values);
        if (u) u->write(turn, spectrum.left);
        if (v) v->write(turn, right.is_adjoint ? spectrum.right.adjoint() : spectrum.right);
        write_info(turn, info, spectrum.has_converged ? 0 : static_cast<int>(count + 1));
      });
}

}  // namespace warpsmith::cublas
