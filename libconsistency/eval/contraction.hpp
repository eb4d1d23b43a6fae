#pragma once

#include <functional>
#include <span>

#include "libconsistency/eval/slice_cursor.hpp"
#include "libconsistency/numbers/number.hpp"

namespace consistency::reference {

/// One side of a contraction: a line of terms for each row, or for each column.
template <class N>
class Factor {
 public:
  /// From `entry(line, k)`.
  template <std::invocable<Index, Index> Entry>
  Factor(Entry entry)  // NOLINT(google-explicit-constructor): a lambda stands for its factor
      : fill_([entry](Index line, Index first, std::span<N> terms) {
          for (N& term : terms) term = entry(line, first++);
        }) {}

  /// For lines made of runs of one length, as a window's taps are in each channel:
  /// `run_at(line, run)` works out where that run lies, and gives a function of the place in it.
  template <class RunAt>
  Factor(Index length, RunAt run_at)
      : fill_([length, run_at](Index line, Index first, std::span<N> terms) {
          auto term = terms.begin();
          for (Index run = first / length, k = first % length; term != terms.end(); ++run, k = 0) {
            const auto entry = run_at(line, run);
            for (const Index end = std::min(length, k + (terms.end() - term)); k < end; ++k)
              *term++ = entry(k);
          }
        }) {}

  /// The terms of `line`, from number `first` on.
  void fill(Index line, Index first, std::span<N> terms) const {
    if (!terms.empty()) fill_(line, first, terms);
  }

 private:
  std::function<void(Index, Index, std::span<N>)> fill_;
};

/// For each row and column, the sum over k of their k-th terms' product.
template <class N>
struct Contraction {
  using Emit = std::function<void(Index row, Index column, Sum<N>&)>;

  Index rows, columns, depth;
  const Factor<N>& left;
  const Factor<N>& right;
  const Emit& emit;

  /// How many numbers a slice keeps at hand.
  static constexpr Index max_held = 1 << 16;

  Index rows_per_slice() const {
    return std::clamp<Index>(max_held / std::max<Index>(depth, 1), 1, 16);
  }

  void run(SliceCursor& cursor) const;
};

}  // namespace consistency::reference
