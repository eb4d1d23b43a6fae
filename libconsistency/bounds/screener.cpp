#include "libconsistency/bounds/screener.hpp"

#include <bit>
#include <utility>

#include "libconsistency/core/vectorised.hpp"
#include "libconsistency/numbers/error_model.hpp"

namespace consistency {
namespace {

/// Subnormal doubles are slow to compute with, and the step at an f64 zero is one. So the screen
/// keeps its steps normal, and is unsure of values small enough for that to matter.
constexpr double least_size = 0x1p-800;

FloatFormat without_subnormal_steps(FloatFormat format) {
  format.min_exponent = std::max(format.min_exponent, -900);
  return format;
}

// Doubles that are not negative sort like their bits, and vector code can mask and compare those.
std::int64_t bits_if(Index condition, double value) {
  return std::bit_cast<std::int64_t>(value) & -condition;
}

double largest_of(const std::int64_t* bits, Index count) {
  std::int64_t most = 0;
  for (Index i = 0; i < count; ++i) most = std::max(most, bits[i]);
  return std::bit_cast<double>(most);
}

}  // namespace

void ScreenFindings::merge(const ScreenFindings& other) {
  largest_share = std::max(largest_share, other.largest_share);
  coverage.merge(other.coverage);
  suspects.add(other.suspects);
  rejected.merge(other.rejected);
  seen += other.seen;
  sharpness.merge(other.sharpness);
}

Screener::Screener(const OpenTensor& open, DType dtype, double store_steps, Activity* activity)
    : open_(open),
      format_(without_subnormal_steps(format_of(dtype))),
      store_steps_(store_steps),
      negligible_(std::max(negligible_in(dtype), least_size)),
      activity_(activity),
      found_{.suspects = ElementSet(open.values->size())} {}

void Screener::judge_batch() {
  Standing standing;
  const Index accepted = measure(standing);
  for (Index i = 0; accepted < count_ && i < count_; ++i) {
    const double share = standing.shares[i];
    if (share <= 1) continue;
    found_.suspects.add(elements_[i]);
    if (share >= found_.rejected.least_error()) found_.rejected.offer({share, elements_[i]});
  }
  if (accepted > 0) measure_sharpness(standing);
  Activity::advance(activity_, count_);
  found_.seen += std::exchange(count_, 0);
}

Index Screener::measure(Standing& standing) {
  Batch<double> observed;
  with_type(open_.values->dtype(), [&]<class T>(T) {
    const T* const values = open_.values->view().as<T>();
    for (Index i = 0; i < count_; ++i) observed[i] = static_cast<double>(values[elements_[i]]);
  });
  return vectorised([&, format = format_, steps = store_steps_,
                     is_code = is_float_code(open_.values->dtype())] {
    const Index count = count_;
    const double ceiling = format.largest() / 2;
    Index passed = 0, zeros = 0, clear_of_zero = 0;
    std::int64_t most = 0;
    for (Index i = 0; i < count; ++i) {
      const double size = std::abs(truths_[i]);
      const double spread = reference::sigmas_allowed * std::sqrt(variances_[i]);
      const double radius =
          radius_in(format, is_code ? std::min(size, std::abs(observed[i])) : size, spread,
                    addends_[i], steps);
      const double distance = std::abs(observed[i] - truths_[i] - residuals_[i]);
      const double ratio =
          size + spread + distance < least_size ? (distance == 0 ? 0 : NAN) : distance / radius;
      const double share =
          size + spread < ceiling ? (std::isnan(distance) ? INFINITY : ratio) : NAN;
      standing.distances[i] = distance;
      standing.spreads[i] = spread;
      standing.radii[i] = radius;
      standing.shares[i] = share;
      const Index passes = share <= 1 ? 1 : 0;
      passed += passes;
      zeros += passes & static_cast<Index>(size == 0);
      clear_of_zero += passes & static_cast<Index>(size > radius);
      most = std::max(most, bits_if(passes, share));
    }
    found_.largest_share = std::max(found_.largest_share, std::bit_cast<double>(most));
    found_.coverage.merge({.elements = passed, .zeros = zeros, .rejects_zeros = clear_of_zero > 0});
    return passed;
  });
}

/// What Sharpness::add does, for the accepted elements of a batch.
void Screener::measure_sharpness(const Standing& standing) {
  Batch<std::int64_t> used, errors, ratios, reaches;
  double largest_error = 0;
  Sharpness batch = vectorised([&, negligible = negligible_] {
    const Index count = count_;
    Index significant = 0, sharp = 0;
    for (Index i = 0; i < count; ++i) {
      const double size = std::abs(truths_[i]);
      const double radius = standing.radii[i], spread = standing.spreads[i];
      const double error = standing.distances[i] - (radius - spread);
      const Index passes = standing.shares[i] <= 1 ? 1 : 0;
      const Index counts = passes & static_cast<Index>(size + radius > negligible);
      const Index errs = passes & static_cast<Index>(std::min(error, spread) > 0);
      reaches[i] = bits_if(counts, radius);
      ratios[i] = bits_if(counts, size / radius);
      errors[i] = bits_if(errs, error);
      used[i] = bits_if(errs, error / spread);
      significant += counts;
      sharp += counts & static_cast<Index>(size >= Sharpness::sharp_ratio * radius);
    }
    largest_error = largest_of(errors.data(), count);
    return Sharpness{significant,
                     sharp,
                     largest_of(ratios.data(), count),
                     largest_of(reaches.data(), count),
                     false,
                     std::min(largest_of(used.data(), count), 1.0)};
  });

  Sharpness& all = found_.sharpness;
  batch.sharpest = max_elements;
  for (Index i = 0; batch.largest_ratio >= all.largest_ratio && i < count_; ++i) {
    if (ratios[i] == std::bit_cast<std::int64_t>(batch.largest_ratio))
      batch.sharpest = std::min(batch.sharpest, elements_[i]);
  }
  all.merge(batch);
  if (batch.share_used == 0 ||
      (batch.share_used < all.by_share.least_error() && largest_error < all.by_size.least_error()))
    return;
  for (Index i = 0; i < count_; ++i) {
    if (errors[i] == 0) continue;
    all.by_share.offer({std::bit_cast<double>(used[i]), elements_[i]});
    all.by_size.offer({std::bit_cast<double>(errors[i]), elements_[i]});
  }
}

}  // namespace consistency
