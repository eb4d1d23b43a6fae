#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "libconsistency/graph/node.hpp"
#include "libconsistency/reference/choice.hpp"
#include "libconsistency/reference/number.hpp"
#include "libconsistency/reference/slice_cursor.hpp"

namespace consistency::reference {

/// A tensor's elements as numbers. False where the tensor is absent.
template <class N>
struct Reader {
  const Tensor* given = nullptr;
  const Column<N>* computed = nullptr;
  DType dtype = DType::f64;  ///< In which the context holds it.
  bool is_intermediate = false;

  explicit operator bool() const { return given != nullptr || computed != nullptr; }
  N operator[](Index i) const {
    return given != nullptr ? N::given(given->at(i), dtype, is_intermediate) : computed->at(i);
  }
};

/// Takes each element of a result or gradient, once. False where that is not wanted.
template <class N>
struct Writer {
  /// `addend` is what was added to an existing gradient, and zero otherwise.
  std::function<void(Index, const N&, double addend)> emit = {};
  Reader<N> initial = {};

  explicit operator bool() const { return emit != nullptr; }

  void set(Index i, const N& number) const {
    if (!initial) return emit(i, number, 0);
    emit(i, initial[i] + number, static_cast<double>(number.value()));
  }

  /// A kernel may accumulate straight onto an existing gradient, so that joins the sum.
  void set(Index i, Sum<N>& sum) const {
    if (!initial) return emit(i, sum.total(), 0);
    sum += initial[i];
    const N total = sum.total();
    emit(i, total, static_cast<double>(total.value() - initial[i].value()));
  }
};

/// Collects the terms that land in one band of a plane.
template <class N>
struct Scatter {
  Index first;
  std::vector<Sum<N>> sums;

  void add(Index place, const N& term) {
    if (place >= first && place - first < std::ssize(sums)) sums[place - first] += term;
  }
};

/// What a reference sees of its node. All its work goes through `slices`, `contract` or `scatter`,
/// so that any part of a result can be evaluated without the rest, in bounded memory.
template <class N>
struct Scope {
  const Node& node;
  SliceCursor& cursor;
  std::vector<Reader<N>> inputs = {};
  std::vector<Reader<N>> result_grads = {};
  std::vector<Writer<N>> results = {};
  std::vector<Writer<N>> input_grads = {};

  /// `body(slice)` writes whole elements, and keeps nothing for another slice.
  template <class Body>
  void slices(Index count, Body body) {
    for (Index slice = 0; slice < count; ++slice) {
      if (cursor.enter_next()) body(slice);
    }
  }

  /// Slices of `body(i)`, for elements that depend on little.
  template <class Body>
  void elements(Index count, Body body) {
    constexpr Index length = 256;
    slices((count + length - 1) / length, [&](Index slice) {
      for (Index i = slice * length; i < std::min(count, (slice + 1) * length); ++i) body(i);
    });
  }

  /// Calls `emit(row, column, sum)` with the sum over k of `left(row, k) * right(k, column)`.
  template <class Left, class Right, class Emit>
  void contract(Index rows, Index columns, Index depth, Left left, Right right, Emit emit) {
    const Index tile = std::clamp<Index>(max_held / std::max<Index>(depth, 1), 1, 16);
    const Index held = std::min(depth, max_held);
    std::vector<N> left_rows;
    std::vector<N> right_column;
    slices((rows + tile - 1) / tile, [&](Index slice) {
      const Index first = slice * tile;
      const Index count = std::min(tile, rows - first);
      left_rows.clear();
      for (Index i = 0; i < count * held; ++i)
        left_rows.push_back(left(first + i / held, i % held));
      for (Index column = 0; column < columns; ++column) {
        right_column.clear();
        for (Index k = 0; k < held; ++k) right_column.push_back(right(k, column));
        for (Index row = 0; row < count; ++row) {
          Sum<N> sum;
          for (Index k = 0; k < held; ++k)
            sum += product(left_rows[row * held + k], right_column[k]);
          for (Index k = held; k < depth; ++k)
            sum += product(left(first + row, k), right(k, column));
          emit(first + row, column, sum);
        }
      }
    });
  }

  /// Fills `target` plane by plane with the terms that `body(plane, scatter)` adds to it.
  template <class Body>
  void scatter(const Writer<N>& target, Index planes, Index plane_size, Body body) {
    const Index bands = (plane_size + max_held - 1) / max_held;
    slices(planes * bands, [&](Index slice) {
      const Index plane = slice / bands;
      const Index first = slice % bands * max_held;
      Scatter<N> band{first, std::vector<Sum<N>>(std::min(max_held, plane_size - first))};
      body(plane, band);
      for (Index i = 0; i < std::ssize(band.sums); ++i) {
        band.sums[i].allow_atomic_flush();
        target.set(plane * plane_size + first + i, band.sums[i]);
      }
    });
  }

 private:
  /// How many numbers a slice keeps at hand.
  static constexpr Index max_held = 1 << 16;
};

}  // namespace consistency::reference
