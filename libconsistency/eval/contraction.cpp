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

  void run(Index first_row, Index rows) {
    std::array<bool, ContractionSize::max_slice_rows> is_row_loaded{};
    for (Index column = 0; column < c_.columns; ++column) {
      bool is_column_loaded = false;
      for (Index row = 0; row < rows; ++row) {
        if (c_.is_wanted && !c_.is_wanted(first_row + row, column)) continue;
        if (!std::exchange(is_row_loaded[row], true)) load_row(first_row, row);
        if (!std::exchange(is_column_loaded, true)) load_column(column);

        Sum<N> sum = c_.empty_sum;
        add_products(left_row(row), right_column_, sum);
        if (held_ < c_.depth) add_the_rest(first_row + row, column, sum);
        c_.emit(first_row + row, column, sum);
      }
    }
  }

 private:
  std::span<N> left_row(Index row) { return std::span(left_rows_).subspan(row * held_, held_); }

  void load_row(Index first_row, Index row) {
    left_rows_.resize(std::min(c_.rows, c_.rows_per_slice()) * held_);
    c_.left.fill(first_row + row, 0, left_row(row));
  }

  void load_column(Index column) {
    right_column_.resize(held_);
    c_.right.fill(column, 0, right_column_);
  }

  static void add_products(std::span<const N> left, std::span<const N> right, Sum<N>& sum) {
    std::size_t k = 0;
    if constexpr (std::is_same_v<N, Screen>) {
      if (left.size() >= 64) k = add_products_in_lanes(left, right, sum);
    }
    for (; k < left.size(); ++k) sum.add_product(left[k], right[k]);
  }

  void add_the_rest(Index row, Index column, Sum<N>& sum) const {
    constexpr Index length = 1024;
    for (Index first = held_; first < c_.depth; first += length) {
      std::vector<N> left(std::min(length, c_.depth - first));
      std::vector<N> right(left.size());
      c_.left.fill(row, first, left);
      c_.right.fill(column, first, right);
      add_products(left, right, sum);
    }
  }

  const Contraction<N>& c_;
  Index held_;
  std::vector<N> left_rows_, right_column_;
};

}  // namespace

template <class N>
void Contraction<N>::run(SliceTurns& turns) const {
  if constexpr (std::is_same_v<N, Screen>) {
    if (!is_wanted && is_worth_a_blas(*this)) return run_through_blas(*this, turns);
  }
  TermByTerm<N> worker(*this);
  for (Index first = 0; first < rows; first += rows_per_slice()) {
    if (turns.take()) worker.run(first, std::min(rows_per_slice(), rows - first));
  }
}

#define INSTANTIATE(N) template struct Contraction<N>;
CONSISTENCY_FOR_EACH_NUMBER(INSTANTIATE)
#undef INSTANTIATE

}  // namespace consistency::reference
