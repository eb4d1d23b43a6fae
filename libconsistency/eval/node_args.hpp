#pragma once

#include <algorithm>
#include <functional>

#include "libconsistency/eval/contraction.hpp"
#include "libconsistency/eval/selection.hpp"
#include "libconsistency/graph/program.hpp"
#include "libconsistency/numbers/choice.hpp"

namespace consistency::reference {

/// The error that an element gains as a node reads it.
enum class ReadError {
  none,
  stored,       ///< It has yet to be rounded to its dtype.
  stored_copy,  ///< It is a rounded copy, and the node may have read a wider value.
  literal,      ///< Frameworks hold one in the accumulate type, or in the storage type.
  narrowed,     ///< A node that computes in a wider type made it.
};

/// One tensor that a reference reads, as numbers. False where the tensor is absent.
template <class N>
struct Reader {
  const Tensor* given = nullptr;
  const Column<N>* computed = nullptr;
  DType dtype = DType::f64;  ///< In which the context holds it.
  ReadError error = ReadError::none;
  const N* zero = nullptr;
  /// For the screen: the given elements where they gain no error, as f32, or else as 16-bit codes
  /// with the value of each code.
  const float* plain = nullptr;
  const std::uint16_t* codes = nullptr;
  const float* code_values = nullptr;

  explicit operator bool() const { return given != nullptr || computed != nullptr; }

  N operator[](Index i) const {
    if constexpr (is_screen<N>) {
      const float value = plain != nullptr   ? plain[i]
                          : codes != nullptr ? code_values[codes[i]]
                                             : INFINITY;
      if (std::abs(value) <= N::largest_input) [[likely]]
        return {value, 0};
    }
    return read(i);
  }
  /// For indices and masks.
  Index whole(Index i) const {
    return static_cast<Index>(given != nullptr ? given->at(i) : read(i).value());
  }

 private:
  N read(Index i) const;
};

/// A run for a Factor: the elements from `first` on, `stride` apart.
template <class N>
auto run_of(const Reader<N>& reader, Index first, Index stride = 1) {
  return [&reader, first, stride](Index k) { return reader[first + k * stride]; };
}

/// One result or gradient that a reference writes, each element at most once. False where the
/// program has no such tensor.
template <class N>
struct Writer {
  /// `addend` is what was added to an existing gradient, and zero otherwise.
  std::function<void(Index, const N&, double addend)> emit = {};
  const ElementSet* wanted = nullptr;  ///< Null for all. The others need not be written.
  Reader<N> initial = {};

  explicit operator bool() const { return emit != nullptr; }
  bool wants(Index i) const { return emit && (wanted == nullptr || wanted->contains(i)); }
  /// One of the `length` elements from `first` on, `stride` apart.
  bool wants_any(Index first, Index length, Index stride = 1) const {
    return emit && (wanted == nullptr || wanted->contains_any(first, length, stride));
  }
  bool wants_some() const { return emit && (wanted == nullptr || !wanted->is_empty()); }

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

/// What quantising has done to some values.
struct LossMeter {
  double squared_values = 0, squared_errors = 0;
};

/// For a contraction that has only its products.
struct NothingMore {
  void operator()(Index /*row*/, Index /*column*/, auto& /*sum*/) const {}
};

/// What a reference gets for one step: the node, its tensors by port, and the means to make numbers
/// in the node's arithmetic. An Evaluation makes one for each step and thread.
///
/// A reference does all its work in *slices*, through the loops here. A slice writes whole
/// elements and depends on no other slice. So threads can share a step out, memory stays bounded,
/// and a few elements cost only their own slices. Code outside the loops runs on every thread.
template <class N>
struct NodeArgs {
  const Program& program;
  const Node& node;
  const Arithmetic arithmetic;
  const Phase phase;
  const N zero;
  SliceTurns& turns;
  std::vector<Reader<N>> inputs = {};
  std::vector<Reader<N>> result_grads = {};
  std::vector<Writer<N>> results = {};
  std::vector<Writer<N>> input_grads = {};
  /// For an operator that picks indices: those that the kernel picked, if it shows them.
  const Tensor* shown_indices = nullptr;
  /// For a quantised operator, by port: the kernel's own results, where it shows them.
  std::vector<const Tensor*> shown_results = {};
  LossMeter* loss = nullptr;
  OnTie on_tie = {};
  std::optional<Truncation> truncation = {};    ///< Where its products may go through tensor cores.
  SumRules sum_rules = {}, product_rules = {};  ///< For the screen.
  mutable Freedoms consulted = {};

  /// Ask only where the answer would change a number. The solver then knows which freedoms to try
  /// when it explains a pass or a failure.
  bool allows(Freedom freedom) const {
    consulted.add(freedom);
    return arithmetic.freedoms.has(freedom);
  }

  N whole(Index value) const { return zero.whole(value); }
  /// A real attribute or literal, which a kernel holds rounded.
  N constant(long double value) const { return zero.constant(value); }
  N exactly(long double value) const { return zero.exactly(value); }
  Sum<N> sum() const {
    if constexpr (is_screen<N>) {
      return Sum<N>(sum_rules);
    } else {
      return Sum<N>(zero);
    }
  }
  Sum<N> sum_of_products() const {
    if constexpr (is_screen<N>) {
      return Sum<N>(product_rules);
    } else {
      return Sum<N>(zero, truncation ? &*truncation : nullptr);
    }
  }
  bool stores_intermediates() const {
    return arithmetic.dtype != arithmetic.accumulate && allows(Freedom::stored_intermediates);
  }
  /// A value that good kernels keep in the storage type.
  N stored(const N& value) const {
    return stores_intermediates() ? value.stored_in(arithmetic.dtype) : value;
  }

  /// `after` is what `before` stands for, once it is quantised.
  void note_loss(long double before, long double after) const {
    if (loss == nullptr || !std::isfinite(before - after)) return;
    loss->squared_values += static_cast<double>(before * before);
    loss->squared_errors += static_cast<double>((before - after) * (before - after));
  }

  /// For where an unsure screen would cost far more than a tracked number, as a tap on every pixel
  /// does. If this is the screen, it ends, and the reference may go on with any values.
  bool ends_screen() const {
    if constexpr (is_screen<N>) turns.abandon();
    return is_screen<N>;
  }

  /// Calls `body(slice)` for each slice that `is_wanted(slice)`: one that writes an element which
  /// its Writer wants.
  template <class IsWanted, class Body>
  void slices(Index count, IsWanted is_wanted, Body body) {
    for (Index slice = 0; slice < count; ++slice) {
      if (turns.take() && is_wanted(slice)) body(slice);
    }
  }

  /// Sets element `place(i)` of `target` to `value(i)`, a number or a Sum, for each i below
  /// `count`. A slice holds enough of them for values that are cheap.
  template <class Place, class Value>
  void fill(const Writer<N>& target, Index count, Place place, Value value) {
    if (!target.wants_some()) return;
    in_short_slices(count, [&](Index first, Index end) {
      for (Index i = first; i < end; ++i) set_if_wanted(target, place(i), i, value);
    });
  }
  template <class Value>
  void fill(const Writer<N>& target, Index count, Value value) {
    fill(target, count, std::identity(), value);
  }
  /// The same with a slice for each element, for values that are long sums.
  template <class Value>
  void reduce(const Writer<N>& target, Index count, Value value) {
    for (Index i = 0; target.wants_some() && i < count; ++i) {
      if (turns.take()) set_if_wanted(target, i, i, value);
    }
  }

  /// Calls `body(i)`, which writes element i of every result, as an optimizer does.
  template <class Body>
  void update_elements(Index count, Body body) {
    in_short_slices(count, [&](Index first, Index end) {
      const auto is_wanted = [&](const Writer<N>& result) {
        return result.wants_any(first, end - first);
      };
      if (std::ranges::none_of(results, is_wanted)) return;
      for (Index i = first; i < end; ++i) body(i);
    });
  }

  /// Sets element `place(row, column)` of `target` to the sum over k of
  /// `left(row, k) * right(column, k)`, and of the terms that `add_more(row, column, sum)` adds.
  /// Along a row, the places must be evenly spaced.
  template <class Place, class AddMore = NothingMore>
  void contract(const Writer<N>& target, const ContractionSize& size, const Factor<N>& left,
                const Factor<N>& right, Place place, AddMore add_more = {}) {
    if (!target.wants_some() || size.rows == 0 || size.columns == 0) return;
    const Contraction<N> contraction{
        size,
        left,
        right,
        sum_of_products(),
        sum(),
        [&](Index row) { return place(row, 0); },
        size.columns > 1 ? place(0, 1) - place(0, 0) : 1,
        target.wanted,
        [&](Index element, Index row, Index column, Sum<N>& products) {
          add_more(row, column, products);
          target.set(element, products);
        },
        std::is_same_v<AddMore, NothingMore> && !target.initial ? &target.emit : nullptr};
    contraction.run(turns);
  }

  /// Fills `target` plane by plane with the terms that `body(plane, scatter)` adds to it.
  void scatter(const Writer<N>& target, Index planes, Index plane_size,
               const std::function<void(Index, Scatter<N>&)>& body);

 private:
  template <class Body>
  void in_short_slices(Index count, Body body) {
    constexpr Index length = 256;
    for (Index first = 0; first < count; first += length) {
      if (turns.take()) body(first, std::min(count, first + length));
    }
  }
  template <class Value>
  static void set_if_wanted(const Writer<N>& target, Index element, Index i, Value& value) {
    if (target.wanted != nullptr && !target.wanted->contains(element)) return;
    auto computed = value(i);
    target.set(element, computed);
  }
};

}  // namespace consistency::reference
