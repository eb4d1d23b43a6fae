#pragma once

#include <array>

#include "libconsistency/bounds/bound.hpp"

namespace consistency {

/// The few elements of a tensor with the largest errors, by some measure. If a kernel needs a
/// freedom, they show it.
class Outliers {
 public:
  struct Entry {
    double error = 0;
    Index element = 0;
  };

  double least_error() const { return entries_.back().error; }
  /// Keeps the same ones, in whatever order they come.
  void offer(Entry entry);
  void merge(const Outliers& other);
  std::span<const Entry> entries() const;

 private:
  std::array<Entry, 4> entries_{};
};

/// How tight the bounds of one tensor are against its values, and how much of them a kernel used.
/// The solver's passes gather it, each for the elements that it accepts. An element's *reach* is
/// how far from the true value a stored one may lie, with its alternatives.
struct Sharpness {
  /// An element is sharp if it is this many times its reach.
  static constexpr double sharp_ratio = 8;

  Index significant = 0;  ///< The elements that need not simply be zero, NaN or infinite.
  Index sharp = 0;
  double largest_ratio = 0;  ///< Of an element's size to its reach.
  double widest_reach = 0;
  bool requires_non_finite = false;
  /// The largest error beyond the final rounding, as a share of what is allowed beyond that.
  double share_used = 0;
  /// By that share, and by the error itself, since a freedom may widen just the bounds that need
  /// it.
  Outliers by_share = {}, by_size = {};
  Index sharpest = 0;  ///< The element with the largest ratio.

  /// Whether single elements' bounds leave so much room that the tensor must be tested as a whole.
  bool is_blunt() const {
    return 8 * sharp < significant || (significant > 0 && largest_ratio < sharp_ratio);
  }

  /// For an element that the bound accepts.
  void add(Index element, const Bound& bound, double value);
  /// Scales the ratio down to what the thorough pass gives for the sharpest element.
  void confirm(const Bound& of_sharpest);
  void merge(const Sharpness& other);

 private:
  void add_error(Index element, const Bound& bound, double value);
};

/// Below this, a value of `dtype` is as good as zero: a few subnormal steps, or what a flush loses.
double negligible_in(DType dtype);

}  // namespace consistency
