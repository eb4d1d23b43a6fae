#pragma once

#include <functional>
#include <span>

#include "libconsistency/eval/element_set.hpp"
#include "libconsistency/numbers/number.hpp"

namespace consistency::reference {

/// How many numbers a slice may keep at hand.
inline constexpr Index max_held_numbers = 1 << 16;

/// Shares the slices of one step out among threads, which take them in turn.
class SliceTurns {
 public:
  SliceTurns(Index thread, Index threads) : threads_(threads), turns_to_wait_(thread) {}

  /// Whether the next slice is this thread's.
  bool take() {
    if (is_abandoned_ || turns_to_wait_-- > 0) return false;
    turns_to_wait_ = threads_ - 1;
    return true;
  }
  /// Takes no more.
  void abandon() { is_abandoned_ = true; }
  bool is_abandoned() const { return is_abandoned_; }

 private:
  Index threads_;
  Index turns_to_wait_;
  bool is_abandoned_ = false;
};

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

/// Stretches of a contraction's depth, each of whose sums a kernel may store before it adds them.
struct StoredParts {
  Index depth;
  DType dtype;
};

struct ContractionSize {
  static constexpr Index max_slice_rows = 16;

  Index rows, columns, depth;
  std::optional<StoredParts> stored_parts = {};

  Index rows_per_slice() const {
    return std::clamp<Index>(max_held_numbers / std::max<Index>(depth, 1), 1, max_slice_rows);
  }
};

/// A matrix product in a reference: for each row and column, the sum over k of the product of their
/// k-th terms. Convolutions are contractions too. NodeArgs::contract makes one and runs it.
template <class N>
struct Contraction : ContractionSize {
  const Factor<N>& left;
  const Factor<N>& right;
  const Sum<N> empty_sum;
  const Sum<N> empty_part;
  /// Where a row's first sum goes in the result. The others follow, `column_stride` apart.
  std::function<Index(Index row)> row_start;
  Index column_stride;
  const ElementSet* wanted;  ///< Null for all.
  std::function<void(Index element, Index row, Index column, Sum<N>&)> emit;
  /// If set, it does the same as `emit`, given just the total.
  const std::function<void(Index element, const N&, double addend)>* emit_total;

  bool wants(Index element) const { return wanted == nullptr || wanted->contains(element); }
  bool wants_any(Index row, Index first_column, Index end_column) const {
    return wanted == nullptr || wanted->contains_any(row_start(row) + first_column * column_stride,
                                                     end_column - first_column, column_stride);
  }

  void run(SliceTurns& turns) const;
};

}  // namespace consistency::reference
