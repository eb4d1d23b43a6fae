#pragma once

#include "libconsistency/eval/contraction.hpp"

namespace consistency::reference {

/// A matrix of sizes in f32, which halves the cost of their products. Each is `scale` times its
/// entry, and those that are too small beside the largest are zero.
struct Sizes {
  std::vector<float> entries;
  double scale = 0;
  double largest = 0;
  double largest_lost = 0;  ///< Zero where none was too small.
  bool is_ready = false;
};

/// What the products need to know of each line of a factor.
struct LineFacts {
  std::vector<Index> nonzeros;
  std::vector<Index> unrounded;  ///< Those of `nonzeros` that are exact in TF32.
  std::vector<double> largest;
  bool is_ready = false;
};

/// A matrix of the screen's numbers, taken apart for the BLAS. ProductSums multiplies two. Each
/// part is made when it is first asked for.
template <class N>
class Panel {
 public:
  /// Every row must then be set, in order.
  void reset(Index rows, Index columns);
  void set_row(Index row, std::span<const N> numbers);
  /// Both of those: a row for each of a factor's `lines`, with `depth` terms from number `first`
  /// on.
  void load(const Factor<N>& factor, std::span<const Index> lines, Index first, Index depth);

  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  bool has_zeros() const { return has_zeros_; }
  bool has_errors() const { return has_errors_; }

  const std::vector<double>& values() const { return values_; }
  /// What a wide value has beyond a double's digits.
  const std::vector<double>& residuals() const { return residuals_; }
  const Sizes& squares();
  /// With the error of rounding to TF32, if `tf32`. That must be the same in each call.
  const Sizes& variances(bool tf32);
  /// Each value's size times its TF32 spacing, or zero where TF32 holds it.
  const Sizes& tf32_spreads();
  /// One for each value that is not zero.
  const Sizes& indicators();
  /// Of each row, or of each column.
  const LineFacts& facts(bool of_columns);

 private:
  template <class Size>
  const Sizes& made(Sizes& sizes, double largest, Size size);

  Index rows_ = 0;
  Index columns_ = 0;
  std::vector<double> values_, residuals_;
  std::vector<double> own_variances_;  ///< Set only if it has errors.
  bool has_zeros_ = false;
  bool has_errors_ = false;
  double largest_value_ = 0;  ///< Of those that are finite, as is the next.
  double largest_variance_ = 0;
  Sizes squares_, variances_, spreads_, indicators_;
  std::array<LineFacts, 2> facts_;
};

}  // namespace consistency::reference
