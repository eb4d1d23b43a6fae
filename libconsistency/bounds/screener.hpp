#pragma once

#include <array>

#include "libconsistency/bounds/solver.hpp"

namespace consistency {

/// What the screen found of one tensor, or of one thread's share of it.
struct ScreenFindings {
  double largest_share = 0;
  Coverage coverage = {};
  ElementSet suspects;
  Outliers rejected = {};
  Index seen = 0;
  Sharpness sharpness = {};

  void merge(const ScreenFindings& other);
};

/// Holds one tensor against the screen's bounds, on one thread. Elements gather in a batch, for
/// vector code to judge.
class alignas(64) Screener {
 public:
  /// The final store may be off by `store_steps`.
  Screener(const OpenTensor& open, DType dtype, double store_steps, Activity* activity);

  const OpenTensor& tensor() const { return open_; }

  template <class N>
  void take(Index element, const N& number, double addend) {
    if (!open_.elements.contains(element)) return;
    const Index i = count_++;
    truths_[i] = static_cast<double>(number.value());
    if constexpr (!std::is_same_v<typename N::Real, double>)
      residuals_[i] = static_cast<double>(number.value() - truths_[i]);
    variances_[i] = number.variance();
    addends_[i] = addend;
    elements_[i] = element;
    if (i + 1 == batch_size) judge_batch();
  }

  const ScreenFindings& finish() {
    judge_batch();
    return found_;
  }

 private:
  static constexpr Index batch_size = 128;
  template <class T>
  using Batch = std::array<T, batch_size>;

  /// How each element of a batch stands to its bound.
  struct Standing {
    Batch<double> distances, spreads, radii;
    Batch<double> shares;  ///< NaN where the screen is unsure.
  };

  void judge_batch();
  /// Gives how many it accepted.
  Index measure(Standing& standing);
  void measure_sharpness(const Standing& standing);

  Batch<Index> elements_;
  Batch<double> truths_, residuals_{}, variances_, addends_;
  Index count_ = 0;
  const OpenTensor& open_;
  FloatFormat format_;
  double store_steps_;
  double negligible_;
  Activity* activity_;
  ScreenFindings found_;
};

}  // namespace consistency
