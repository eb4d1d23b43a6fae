#include "libconsistency/eval/product_sums.hpp"

#include <numeric>

#include "libconsistency/core/vectorised.hpp"

namespace consistency::reference {
namespace {

/// The lines of a wide factor, as leading digits whose products add up exactly, and the rest.
struct SplitLines {
  std::vector<double> leading, rest;

  explicit SplitLines(FactorLines<ScreenWide> lines)
      : leading(lines.panel.values()), rest(lines.panel.residuals()) {
    const int digits = (52 - std::bit_width(static_cast<std::uint64_t>(lines.depth()))) / 2;
    std::vector<double> shifters;
    for (const double largest : lines.facts().largest)
      shifters.push_back(format_of(DType::f64).ulp(largest) * 1.5 * power_of_two(105 - digits));
    for (Index row = 0, i = 0; row < lines.panel.rows(); ++row) {
      for (Index column = 0; column < lines.panel.columns(); ++column, ++i) {
        const double shifter = shifters[lines.are_columns ? column : row];
        const double value = std::exchange(leading[i], leading[i] + shifter - shifter);
        rest[i] += value - leading[i];
      }
    }
  }
};

/// Whether its only errors are those of TF32, which nearly every value has.
template <class N>
bool errs_by_tf32_alone(FactorLines<N> lines) {
  const auto total = [](const std::vector<Index>& counts) {
    return std::reduce(counts.begin(), counts.end());
  };
  return !lines.panel.has_errors() &&
         8 * total(lines.facts().unrounded) < total(lines.facts().nonzeros);
}

}  // namespace

template <class N>
void ProductSums<N>::Side::reset(Index lines) {
  for (std::vector<double>* each : {&counts, &rounded, &unrounded, &largest})
    each->assign(lines, 0);
}

template <class N>
void ProductSums<N>::Side::take_in(const LineFacts& facts) {
  for (std::size_t line = 0; line < counts.size(); ++line) {
    if (facts.unrounded[line] < facts.nonzeros[line]) rounded[line] = 1;
    unrounded[line] += static_cast<double>(facts.unrounded[line]);
    largest[line] = std::max(largest[line], facts.largest[line]);
  }
}

template <class N>
void ProductSums<N>::reset(Index rows, Index columns) {
  rows_ = rows;
  columns_ = columns;
  depth_ = 0;
  lost_squares_ = 0;
  values_.resize(rows * columns);
  product_.resize(rows * columns);
  stored_values_.clear();
  for (std::vector<double>* sums : {&squares_, &variances_, &counts_}) sums->clear();
  for (std::vector<double>* row : {&row_counts_, &row_biases_, &row_zeros_})
    row->assign(columns, 0);
  left_.reset(rows);
  right_.reset(columns);
}

template <class N>
void ProductSums<N>::add(FactorLines<N> left, FactorLines<N> right) {
  add_values(left, right);
  add_counts(left, right);
  add_errors(left, right);
  depth_ += left.depth();
  if (!rules_.tf32 && std::is_same_v<N, Screen>) return;
  left_.take_in(left.facts());
  right_.take_in(right.facts());
}

template <class N>
void ProductSums<N>::add_values(FactorLines<N> left, FactorLines<N> right) {
  const auto product = [&](const std::vector<double>& a, const std::vector<double>& b,
                           std::vector<double>& result, bool adds) {
    widest_gemm<double>(rows_, columns_, left.depth(), left.of(a), right.of(b).transposed(),
                        {result.data(), columns_}, adds);
  };
  if constexpr (std::is_same_v<N, Screen>) {
    product(left.panel.values(), right.panel.values(), values_, depth_ > 0);
  } else {
    const SplitLines a(left), b(right);
    std::vector<double> exact(values_.size()), rest(values_.size());
    product(a.leading, b.leading, exact, false);
    product(a.leading, b.rest, rest, false);
    product(a.rest, right.panel.values(), rest, true);
    for (std::size_t i = 0; i < values_.size(); ++i)
      values_[i] = (depth_ > 0 ? values_[i] : 0) + exact[i] + rest[i];
  }
}

template <class N>
void ProductSums<N>::add_counts(FactorLines<N> left, FactorLines<N> right) {
  if (left.panel.has_zeros() && right.panel.has_zeros()) {
    return add_product_to(counts_,
                          multiply(left, left.panel.indicators(), right, right.panel.indicators()));
  }
  const auto [lines, side] =
      right.panel.has_zeros() ? std::pair(right, &right_) : std::pair(left, &left_);
  for (Index line = 0; line < lines.count(); ++line) {
    side->counts[line] +=
        static_cast<double>(lines.panel.has_zeros() ? lines.facts().nonzeros[line] : lines.depth());
  }
}

template <class N>
void ProductSums<N>::add_errors(FactorLines<N> left, FactorLines<N> right) {
  if (rules_.tf32 && errs_by_tf32_alone(left) && errs_by_tf32_alone(right)) {
    // One product serves for three. The two factors' variances add up to at least twice their
    // geometric mean, and a spacing is at most 2^-10 of its value.
    const double scale =
        multiply(left, left.panel.tf32_spreads(), right, right.panel.tf32_spreads());
    add_product_to(variances_, scale * 2 * store_variance(1.0));
    add_product_to(squares_, scale * 0x1p20);
    lost_squares_ = INFINITY;
    return;
  }
  const Sizes& a = left.panel.squares();
  const Sizes& b = right.panel.squares();
  add_product_to(squares_, multiply(left, a, right, b));
  lost_squares_ +=
      static_cast<double>(left.depth()) * (a.largest_lost * b.largest + a.largest * b.largest_lost);
  if (rules_.tf32 || left.panel.has_errors())
    add_product_to(variances_, multiply(left, left.panel.variances(rules_.tf32), right, b));
  if (rules_.tf32 || right.panel.has_errors())
    add_product_to(variances_, multiply(left, a, right, right.panel.variances(rules_.tf32)));
}

template <class N>
double ProductSums<N>::multiply(FactorLines<N> left, const Sizes& of_left, FactorLines<N> right,
                                const Sizes& of_right) {
  widest_gemm<float>(rows_, columns_, left.depth(), left.of(of_left.entries),
                     right.of(of_right.entries).transposed(), {product_.data(), columns_}, false);
  return of_left.scale * of_right.scale;
}

template <class N>
void ProductSums<N>::add_product_to(std::vector<double>& sums, double scale) {
  sums.resize(product_.size());
  vectorised([scale, to = sums.data(), from = product_.data(), count = sums.size()] {
    for (std::size_t i = 0; i < count; ++i) to[i] += scale * from[i];
  });
}

template <class N>
void ProductSums<N>::store_part(DType dtype) {
  stored_values_.resize(values_.size());
  variances_.resize(values_.size());
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const Real part = values_[i] - std::exchange(stored_values_[i], values_[i]);
    variances_[i] += N(part, 0).stored_in(dtype).variance();
  }
}

template <class N>
auto ProductSums<N>::totals_of(Index row) -> RowTotals {
  const Index first = row * columns_;
  if constexpr (std::is_same_v<N, ScreenWide>) {
    // Where the terms are all far below their lines' largest values, the rest carried the sum, and
    // it has no more digits than the kernel's.
    variances_.resize(values_.size());
    for (Index column = 0; column < columns_; ++column) {
      const double reach = left_.largest[row] * right_.largest[column] * 0x1p-14;
      const bool is_zero = squares_[first + column] == 0 && values_[first + column] == 0;
      if (!is_zero && squares_[first + column] < reach * reach * static_cast<double>(depth_))
        variances_[first + column] = INFINITY;
    }
  }
  const auto row_of = [&](const std::vector<double>& sums) {
    return sums.empty() ? row_zeros_.data() : sums.data() + first;
  };
  vectorised([&, count = columns_, of_row = left_.counts[row], own = row_of(counts_)] {
    for (Index i = 0; i < count; ++i) row_counts_[i] = of_row + right_.counts[i] + own[i];
    if (!rules_.tf32) return;
    // Each side that TF32 rounds may bias every term, but for the few whose factor it holds.
    const double rounded = left_.rounded[row], unrounded = rounded * left_.unrounded[row];
    const double largest = left_.largest[row];
    for (Index i = 0; i < count; ++i) {
      const double spared =
          (unrounded + right_.rounded[i] * right_.unrounded[i]) * largest * right_.largest[i];
      const double biased =
          (rounded + right_.rounded[i]) * std::abs(static_cast<double>(values_[first + i]));
      row_biases_[i] = tf32_format.unit_roundoff() * std::max(biased - spared, 0.0);
    }
  });
  return {row_counts_.data(), values_.data() + first, row_of(squares_),
          row_of(variances_), row_biases_.data(),     0x1p20 * lost_squares_};
}

template class ProductSums<Screen>;
template class ProductSums<ScreenWide>;

}  // namespace consistency::reference
