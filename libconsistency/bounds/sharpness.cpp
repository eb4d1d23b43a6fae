#include "libconsistency/bounds/sharpness.hpp"

#include "libconsistency/numbers/error_model.hpp"

namespace consistency {

void Outliers::offer(Entry entry) {
  if (!(entry.error > 0) || entry.error < least_error()) return;
  for (Entry& kept : entries_) {
    if (entry.error > kept.error || (entry.error == kept.error && entry.element < kept.element))
      std::swap(entry, kept);
  }
}

void Outliers::merge(const Outliers& other) {
  for (const Entry& entry : other.entries()) offer(entry);
}

auto Outliers::entries() const -> std::span<const Entry> {
  return {entries_.begin(), std::ranges::find(entries_, 0, &Entry::error)};
}

double negligible_in(DType dtype) {
  return std::max(8 * format_of(dtype).ulp(0.0),
                  1024 * format_of(wider(dtype, DType::f32)).smallest_normal());
}

namespace {

/// Two narrow outcomes say much, even where one of them is zero. So the larger one counts.
std::pair<double, double> size_and_reach(const Bound& bound) {
  const reference::Alternatives<double>& alternatives = bound.estimate.alternatives;
  const double size = std::abs(bound.estimate.value);
  if (!alternatives.gap) return {size, bound.reach()};
  const double larger = std::max(std::abs(alternatives.low), std::abs(alternatives.high));
  return {std::isfinite(larger) ? larger : size, bound.radius(size)};
}

}  // namespace

void Sharpness::add(Index element, const Bound& bound, double value) {
  if (bound.is_undecidable()) {
    merge({.significant = 1, .widest_reach = INFINITY});
    return;
  }
  if (!std::isfinite(bound.estimate.value)) {
    requires_non_finite = true;
    return;
  }
  if (std::isfinite(value)) add_error(element, bound, value);
  const auto [size, reach] = size_and_reach(bound);
  if (size + reach <= negligible_in(bound.dtype)) return;
  ++significant;
  sharp += size >= sharp_ratio * reach ? 1 : 0;
  widest_reach = std::max(widest_reach, reach);
  if (size / reach <= largest_ratio) return;
  largest_ratio = size / reach;
  sharpest = element;
}

void Sharpness::confirm(const Bound& of_sharpest) {
  const auto [size, reach] = size_and_reach(of_sharpest);
  largest_ratio = std::min(largest_ratio, size / reach);
}

void Sharpness::add_error(Index element, const Bound& bound, double value) {
  const reference::Estimate& truth = bound.estimate;
  const double spread = reference::sigmas_allowed * truth.sigma;
  const auto beyond_store = [&](double centre, double store) {
    const double residual = centre == truth.value ? truth.residual : 0;
    return std::abs(value - centre - residual) - store;
  };
  const double outcome = bound.nearest_outcome(value);
  const double store = bound.radius(outcome) - spread;
  if (spread > 0)
    share_used = std::max(share_used, std::min(beyond_store(outcome, store) / spread, 1.0));
  // From the true value, since a freedom may be what allowed another outcome.
  const double nearest_store = bound.is_stochastic ? store / 2 : store;
  const double error = beyond_store(truth.value, nearest_store);
  by_share.offer({error / spread, element});
  by_size.offer({error, element});
}

void Sharpness::merge(const Sharpness& other) {
  significant += other.significant;
  sharp += other.sharp;
  if (other.largest_ratio > largest_ratio ||
      (other.largest_ratio == largest_ratio && other.sharpest < sharpest)) {
    largest_ratio = other.largest_ratio;
    sharpest = other.sharpest;
  }
  widest_reach = std::max(widest_reach, other.widest_reach);
  requires_non_finite |= other.requires_non_finite;
  share_used = std::max(share_used, other.share_used);
  by_share.merge(other.by_share);
  by_size.merge(other.by_size);
}

}  // namespace consistency
