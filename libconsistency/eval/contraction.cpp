#include "libconsistency/eval/contraction.hpp"

#include <algorithm>

#include "libconsistency/eval/screened_contraction.hpp"

namespace consistency::reference {
namespace {

/// Sums the products one by one, for a few rows at a time, which share the loading of each column.
template <class N>
class TermByTerm {
 public:
  explicit TermByTerm(const Contraction<N>& contraction)
      : c_(contraction), held_(std::min(c_.depth, max_held_numbers)) {}

  void run(Index first_row, Index end_row) {
    rows_.clear();
    for (Index row = first_row; row < end_row; ++row) {
      if (c_.wants_any(row, 0, c_.columns)) load_row(row);
    }
    for (Index column = 0; column < c_.columns && !rows_.empty(); ++column) {
      bool is_column_loaded = false;
      for (Index r = 0; r < std::ssize(rows_); ++r) {
        const auto [row, start] = rows_[r];
        const Index element = start + column * c_.column_stride;
        if (!c_.wants(element)) continue;
        if (!std::exchange(is_column_loaded, true)) load_column(column);

        Sum<N> sum = c_.empty_sum;
        add_products(left_row(r), right_column_, sum);
        in_pieces(row, column, held_, c_.depth,
                  [&](const auto& left, const auto& right) { add_products(left, right, sum); });
        if (c_.stored_parts) allow_stored_parts(*c_.stored_parts, row, column, sum);
        c_.emit(element, row, column, sum);
      }
    }
  }

 private:
  struct Row {
    Index number, start;
  };

  std::span<N> left_row(Index r) { return std::span(left_rows_).subspan(r * held_, held_); }

  void load_row(Index row) {
    rows_.push_back({row, c_.row_start(row)});
    left_rows_.resize(std::max(left_rows_.size(), rows_.size() * held_));
    c_.left.fill(row, 0, left_row(std::ssize(rows_) - 1));
  }

  void load_column(Index column) {
    right_column_.resize(held_);
    c_.right.fill(column, 0, right_column_);
  }

  static void add_products(std::span<const N> left, std::span<const N> right, Sum<N>& sum) {
    if constexpr (is_screen<N>) {
      sum.add_products(left, right);
    } else {
      for (std::size_t k = 0; k < left.size(); ++k) sum.add_product(left[k], right[k]);
    }
  }

  /// Calls `take(left, right)` with the factors of the terms from `first` up to `end`.
  template <class Take>
  void in_pieces(Index row, Index column, Index first, Index end, Take take) const {
    constexpr Index length = 1024;
    for (; first < end; first += length) {
      std::vector<N> left(std::min(length, end - first));
      std::vector<N> right(left.size());
      c_.left.fill(row, first, left);
      c_.right.fill(column, first, right);
      take(left, right);
    }
  }

  void allow_stored_parts(const StoredParts& parts, Index row, Index column, Sum<N>& sum) const {
    for (Index first = 0; first < c_.depth; first += parts.depth) {
      Sum<N> part = c_.empty_part;
      in_pieces(row, column, first, first + parts.depth, [&](const auto& left, const auto& right) {
        for (std::size_t k = 0; k < left.size(); ++k) part += left[k] * right[k];
      });
      const N exact = without_error(part.total());
      if (std::isfinite(exact.value())) sum += exact.stored_in(parts.dtype) - exact;
    }
  }

  const Contraction<N>& c_;
  Index held_;
  std::vector<Row> rows_;
  std::vector<N> left_rows_, right_column_;
};

}  // namespace

template <class N>
void Contraction<N>::run(SliceTurns& turns) const {
  if constexpr (is_screen<N>) {
    if (is_worth_a_blas(*this)) return run_through_blas(*this, turns);
  }
  TermByTerm<N> worker(*this);
  for (Index first = 0; first < rows; first += rows_per_slice()) {
    if (turns.take()) worker.run(first, std::min(first + rows_per_slice(), rows));
  }
}

#define INSTANTIATE(N) template struct Contraction<N>;
CONSISTENCY_FOR_EACH_NUMBER(INSTANTIATE)
#undef INSTANTIATE

}  // namespace consistency::reference
