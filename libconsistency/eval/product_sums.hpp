#pragma once

#include "libconsistency/core/blas.hpp"
#include "libconsistency/eval/panel.hpp"

namespace consistency::reference {

/// A panel as one factor of a matrix product: its lines are its rows, or its columns.
template <class N>
struct FactorLines {
  Panel<N>& panel;
  bool are_columns;

  Index count() const { return are_columns ? panel.columns() : panel.rows(); }
  Index depth() const { return are_columns ? panel.rows() : panel.columns(); }
  const LineFacts& facts() const { return panel.facts(are_columns); }
  /// One of the panel's parts, with a row for each line.
  template <class T>
  Matrix<const T> of(const std::vector<T>& part) const {
    const Matrix<const T> rows{part.data(), panel.columns()};
    return are_columns ? rows.transposed() : rows;
  }
};

template <class N>
FactorLines<N> rows_of(Panel<N>& panel) {
  return {panel, false};
}
template <class N>
FactorLines<N> columns_of(Panel<N>& panel) {
  return {panel, true};
}

/// A matrix of sums of products of Sizes. They add up in f32 while their scale stays the same.
class SizeSums {
 public:
  void reset(Index rows, Index columns);
  /// `left` and `right` have a row for each line, and `scale` is that of their products.
  void add(Matrix<const float> left, Matrix<const float> right, Index depth, double scale);
  double& at(Index i);
  /// Adds one row to `sums`, times `factor`.
  void add_row_to(std::span<double> sums, Index row, double factor = 1) const;

 private:
  void settle();

  Index rows_ = 0;
  Index columns_ = 0;
  std::vector<double> settled_;  ///< Empty while it is all zero.
  std::vector<float> pending_;
  double pending_scale_ = 0;
  Index pending_depth_ = 0;
};

/// A matrix of the screen's sums of products, which a BLAS computes. Such a sum keeps only the
/// count, total, squares and variances of its terms, and each of those is itself a matrix product.
/// The total is computed with far less error than the kernel's. The products' own roundings are
/// left out, since they matter only in short sums.
template <class N>
class ProductSums {
 public:
  using Real = typename N::Real;

  explicit ProductSums(const SumRules& rules) : rules_(rules) {}

  void reset(Index rows, Index columns);
  /// Adds to each sum the products of its row's line of `left` and its column's line of `right`.
  void add(FactorLines<N> left, FactorLines<N> right);
  /// Allows for a kernel that keeps what was added since the last call in `dtype`.
  void store_part(DType dtype);

  /// Calls `take(column, sum)` along a row.
  template <class Take>
  void for_row(Index row, Take take) {
    const RowTotals totals = totals_of(row);
    for (Index column = 0; column < columns_; ++column) {
      Sum<N> sum(rules_, totals.at(column));
      take(column, sum);
    }
  }
  /// Sets `numbers` to a row's totals, in vector code. Gives the summed squares of their terms.
  std::span<const double> total_row(Index row, std::span<N> numbers);

 private:
  struct RowTotals {
    const double* counts;
    const Real* values;
    const double* squares;
    const double* variances;
    const double* biases;
    double least_whole_squares;

    typename Sum<N>::Totals at(Index i) const {
      return {counts[i],    values[i], squares[i],
              variances[i], biases[i], squares[i] < least_whole_squares ? counts[i] : 0};
    }
  };

  /// What it knows of the factor's lines on one side, over all the depth so far.
  struct Side {
    std::vector<double> counts, rounded, unrounded, largest;

    void reset(Index lines);
    void take_in(const LineFacts& facts);
  };

  RowTotals totals_of(Index row);
  void add_values(FactorLines<N> left, FactorLines<N> right);
  void add_counts(FactorLines<N> left, FactorLines<N> right);
  void add_errors(FactorLines<N> left, FactorLines<N> right);
  void set_tf32_biases(Index row);

  SumRules rules_;
  Index rows_ = 0;
  Index columns_ = 0;
  Index depth_ = 0;
  std::vector<Real> values_, stored_values_;
  SizeSums squares_, variances_, tf32_spreads_;
  SizeSums counts_;          ///< A count is the sum of its row's, its column's and this.
  double lost_squares_ = 0;  ///< The most that any sum's squares may lack.
  Side left_, right_;
  std::vector<double> row_counts_, row_squares_, row_variances_, row_biases_;
};

}  // namespace consistency::reference
