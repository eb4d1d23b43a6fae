#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "libconsistency/eval/contraction.hpp"
#include "libconsistency/eval/slice_cursor.hpp"
#include "libconsistency/graph/program.hpp"
#include "libconsistency/numbers/choice.hpp"
#include "libconsistency/numbers/number.hpp"

namespace consistency::reference {

/// A tensor's elements as numbers. False where the tensor is absent.
template <class N>
struct Reader {
  const Tensor* given = nullptr;
  const Column<N>* computed = nullptr;
  DType dtype = DType::f64;  ///< In which the context holds it.
  bool is_intermediate = false;
  bool is_literal = false;  ///< Frameworks hold one in the accumulate type, or in the storage type.
  const float* plain = nullptr;  ///< The given elements, where they are f32 and come with no error.

  explicit operator bool() const { return given != nullptr || computed != nullptr; }
  N operator[](Index i) const {
    if constexpr (std::is_same_v<N, Screen>) {
      if (plain != nullptr && std::abs(plain[i]) <= Screen::tame) [[likely]]
        return N::exactly(plain[i]);
    }
    return read(i);
  }
  /// For indices and masks.
  Index whole(Index i) const { return static_cast<Index>(given->at(i)); }

 private:
  N read(Index i) const;
};

/// A run for a Factor: the elements from `first` on, `stride` apart.
template <class N>
auto run_of(const Reader<N>& reader, Index first, Index stride = 1) {
  return [&reader, first, stride](Index k) { return reader[first + k * stride]; };
}

/// Takes each element of a result or gradient, once. False where that is not wanted.
template <class N>
struct Writer {
  /// `addend` is what was added to an existing gradient, and zero otherwise.
  std::function<void(Index, const N&, double addend)> emit = {};
  Reader<N> initial = {};

  explicit operator bool() const { return emit != nullptr; }

  void set(Index i, const N& number) const { initial ? add(i, number) : emit(i, number, 0); }
  void set(Index i, Sum<N>& sum) const { initial ? add(i, sum) : emit(i, sum.total(), 0); }

 private:
  void add(Index i, const N& number) const;
  /// A kernel may accumulate straight onto an existing gradient, so that joins the sum.
  void add(Index i, Sum<N>& sum) const;
};

/// Collects the terms that land in one band of a plane.
template <class N>
struct Scatter {
  Index first;
  std::vector<Sum<N>> sums;

  void add(Index place, const N& term) {
    if (covers(place)) sums[place - first].update_atomically(term);
  }
  bool covers(Index place) const { return place >= first && place - first < std::ssize(sums); }
};

/// One element of one of a node's inputs.
struct Entry {
  int port;
  Index element;

  auto operator<=>(const Entry&) const = default;
};

/// What a reference sees of its node. All its work goes through `slices`, `contract` or `scatter`,
/// so that any part of a result can be evaluated without the rest, in bounded memory.
template <class N>
struct NodeArgs {
  const Program& program;
  const Node& node;
  SliceCursor& cursor;
  Phase phase;
  std::vector<Reader<N>> inputs = {};
  std::vector<Reader<N>> result_grads = {};
  std::vector<Writer<N>> results = {};
  std::vector<Writer<N>> input_grads = {};
  std::function<void(Entry, Entry)> on_tie = {};

  /// Says that two elements may share a gradient in any way that keeps its total.
  void tie(Entry one, Entry other) const {
    if (on_tie) on_tie(one, other);
  }

  /// `body(slice)` writes whole elements, which must not depend on which other slices ran. Code
  /// outside of it runs once on each thread.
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

  /// Calls `emit(row, column, sum)` with the sum over k of `left(row, k) * right(column, k)`.
  void contract(Index rows, Index columns, Index depth, const Factor<N>& left,
                const Factor<N>& right, const typename Contraction<N>::Emit& emit) {
    Contraction<N>{rows, columns, depth, left, right, emit}.run(cursor);
  }

  /// Fills `target` plane by plane with the terms that `body(plane, scatter)` adds to it.
  void scatter(const Writer<N>& target, Index planes, Index plane_size,
               const std::function<void(Index, Scatter<N>&)>& body);
};

}  // namespace consistency::reference
