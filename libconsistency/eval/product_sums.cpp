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

template <class N>
void add_products(FactorLines<N> left, const Sizes& of_left, FactorLines<N> right,
                  const Sizes& of_right, SizeSums& sums) {
  sums.add(left.of(of_left.entries), right.of(of_right.entries), left.depth(),
           of_left.scale * of_right.scale);
}

}  // namespace

void SizeSums::reset(Index rows, Index columns) {
  rows_ = rows;
  columns_ = columns;
  settled_.clear();
  pending_depth_ = 0;
}

void SizeSums::add(Matrix<const float> left, Matrix<const float> right, Index depth, double scale) {
  constexpr Index deepest_in_f32 = 1 << 14;
  if (pending_depth_ > 0 && (scale != pending_scale_ || pending_depth_ > deepest_in_f32)) settle();
  pending_.resize(rows_ * columns_);
  widest_gemm<float>(rows_, columns_, depth, left, right.transposed(), {pending_.data(), columns_},
                     pending_depth_ > 0);
  pending_scale_ = scale;
  pending_depth_ += depth;
}

void SizeSums::settle() {
  settled_.resize(rows_ * columns_);
  for_each_lane(std::ssize(settled_),
                [to = settled_.data(), from = pending_.data(), scale = pending_scale_](Index i) {
                  to[i] += scale * from[i];
                });
  pending_depth_ = 0;
}

double& SizeSums::at(Index i) {
  settled_.resize(rows_ * columns_);
  return settled_[i];
}

void SizeSums::add_row_to(std::span<double> sums, Index row, double factor) const {
  const auto add_scaled = [&](const auto* from, double scale) {
    for_each_lane(columns_, [=, to = sums.data()](Index i) { to[i] += scale * from[i]; });
  };
  if (!settled_.empty()) add_scaled(&settled_[row * columns_], factor);
  if (pending_depth_ > 0) add_scaled(&pending_[row * columns_], factor * pending_scale_);
}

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
  stored_values_.clear();
  for (SizeSums* sums : {&squares_, &variances_, &tf32_spreads_, &counts_})
    sums->reset(rows, columns);
  row_biases_.assign(columns, 0);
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
    const auto has_few_zeros = [](FactorLines<N> lines) {
      return 8 * std::ranges::min(lines.facts().nonzeros) >= 7 * lines.depth();
    };
    if (!has_few_zeros(left) || !has_few_zeros(right))
      return add_products(left, left.panel.indicators(), right, right.panel.indicators(), counts_);
    // Codes nearly always have a few zeros. Taking it that none meet saves a product, and can only
    // tighten the bound.
    for (Index line = 0; line < left.count(); ++line)
      left_.counts[line] += static_cast<double>(left.facts().nonzeros[line]);
    for (Index line = 0; line < right.count(); ++line)
      right_.counts[line] += static_cast<double>(right.facts().nonzeros[line] - right.depth());
    return;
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
    add_products(left, left.panel.tf32_spreads(), right, right.panel.tf32_spreads(), tf32_spreads_);
    lost_squares_ = INFINITY;
    return;
  }
  const Sizes& a = left.panel.squares();
  const Sizes& b = right.panel.squares();
  add_products(left, a, right, b, squares_);
  lost_squares_ +=
      static_cast<double>(left.depth()) * (a.largest_lost * b.largest + a.largest * b.largest_lost);
  if (rules_.tf32 || left.panel.has_errors())
    add_products(left, left.panel.variances(rules_.tf32), right, b, variances_);
  if (rules_.tf32 || right.panel.has_errors())
    add_products(left, a, right, right.panel.variances(rules_.tf32), variances_);
}

template <class N>
void ProductSums<N>::store_part(DType dtype) {
  stored_values_.resize(values_.size());
  for (Index i = 0; i < std::ssize(values_); ++i) {
    const Real part = values_[i] - std::exchange(stored_values_[i], values_[i]);
    variances_.at(i) += N(part, 0).stored_in(dtype).variance();
  }
}

template <class N>
std::span<const double> ProductSums<N>::total_row(Index row, std::span<N> numbers) {
  const auto set_each = [&](auto total_of) {
    for_each_lane(columns_,
                  [total_of, rules = rules_, totals = totals_of(row), to = numbers.data()](
                      Index i) { to[i] = total_of(Sum<N>(rules, totals.at(i))); });
  };
  if (rules_.has_rare_ones()) {
    set_each([](const Sum<N>& sum) { return sum.template total_with<true, true>(); });
  } else if (rules_.truncation.term_step > 0) {
    set_each([](const Sum<N>& sum) { return sum.template total_with<true, false>(); });
  } else {
    set_each([](const Sum<N>& sum) { return sum.template total_with<false, false>(); });
  }
  return row_squares_;
}

/// Each side that TF32 rounds may bias every term, but for the few whose factor it holds.
template <class N>
void ProductSums<N>::set_tf32_biases(Index row) {
  const double rounded = left_.rounded[row], unrounded = rounded * left_.unrounded[row];
  for_each_lane(columns_, [=, this, largest = left_.largest[row],
                           values = &values_[row * columns_]](Index i) {
    const double spared =
        (unrounded + right_.rounded[i] * right_.unrounded[i]) * largest * right_.largest[i];
    const double biased = (rounded + right_.rounded[i]) * std::abs(static_cast<double>(values[i]));
    row_biases_[i] = tf32_format.unit_roundoff() * std::max(biased - spared, 0.0);
  });
}

template <class N>
auto ProductSums<N>::totals_of(Index row) -> RowTotals {
  const Real* const values = &values_[row * columns_];
  row_counts_.resize(columns_);
  for_each_lane(columns_,
                [to = row_counts_.data(), of_row = left_.counts[row],
                 of_columns = right_.counts.data()](Index i) { to[i] = of_row + of_columns[i]; });
  counts_.add_row_to(row_counts_, row);
  row_squares_.assign(columns_, 0);
  squares_.add_row_to(row_squares_, row);
  row_variances_.assign(columns_, 0);
  variances_.add_row_to(row_variances_, row);
  if (rules_.tf32) {
    // One product serves for three. The two factors' variances add up to at least twice their
    // geometric mean, and a spacing is at most 2^-10 of its value.
    tf32_spreads_.add_row_to(row_variances_, row, 2 * store_variance(1.0));
    tf32_spreads_.add_row_to(row_squares_, row, 0x1p20);
    set_tf32_biases(row);
  }
  // Where the terms are all far below their lines' largest values, the rest carried a wide sum, and
  // it has no more digits than the kernel's.
  for (Index i = 0; std::is_same_v<N, ScreenWide> && i < columns_; ++i) {
    const double least = left_.largest[row] * right_.largest[i] * 0x1p-14;
    const bool is_zero = row_squares_[i] == 0 && values[i] == 0;
    const double sizes = row_squares_[i] + row_variances_[i] / N::rounding;
    if (!is_zero && sizes < least * least * static_cast<double>(depth_))
      row_variances_[i] = INFINITY;
  }
  return {row_counts_.data(),  values,
          row_squares_.data(), row_variances_.data(),
          row_biases_.data(),  0x1p20 * lost_squares_};
}

template class ProductSums<Screen>;
template class ProductSums<ScreenWide>;

}  // namespace consistency::reference
