#include <fmt/format.h>

#include <cmath>

#include "libconsistency/explain/causes.hpp"

namespace consistency {
namespace {

/// Tests whether some common fault accounts for a wrong tensor's values. Each method tests one.
class Diagnosis {
 public:
  explicit Diagnosis(const WrongTensor& wrong)
      : wrong_(wrong), values_(wrong.values), result_(wrong.result), bounds_(wrong.bounds) {}

  std::optional<Pattern> planted_fault() const { return matching_fault(wrong_); }
  std::optional<Pattern> looser_setting() const { return fitting_setting(wrong_); }

  std::optional<Pattern> range_cut() const {
    const FloatFormat format = format_of(values_.dtype());
    if (wrong_.share_of_wrong([&](Index i) {
          return std::abs(values_.at(i)) == format.largest() &&
                 std::abs(truth(i)) > format.largest();
        }) == 1) {
      return Pattern{"saturated",
                     "values that should overflow to infinity stop at the largest finite one"};
    }
    if (wrong_.share_of_wrong([&](Index i) {
          return values_.at(i) == 0 && std::abs(truth(i)) < format.smallest_normal();
        }) == 1) {
      const std::string text = "subnormal results are flushed to zero";
      // The setting covers only what hardware flushes, which is never f16.
      if (format.smallest_normal() > format_of(DType::f32).smallest_normal())
        return Pattern{"flushed_to_zero", text};
      return Pattern{
          "flushed_to_zero", text,
          fmt::format(
              R"(If that is meant, add "flush_subnormals": true to the context. It would stop checking values under {:.2g}.)",
              format_of(wider(wrong_.precision().accumulate, DType::f32)).smallest_normal())};
    }
    return {};
  }

  std::optional<Pattern> nan_or_zero() const {
    const auto all_are = [&](auto test) {
      return wrong_.share_of_wrong([&](Index i) { return test(values_.at(i)); }) == 1;
    };
    if (all_are([](double value) { return std::isnan(value); })) {
      // An element that was never written breaks a guard, which says so.
      return Pattern{"nan", "each wrong value is NaN"};
    }
    if (all_are([](double value) { return value == 0; })) {
      return Pattern{"never_written", "each wrong value is 0, as if never written"};
    }
    return {};
  }

  std::optional<Pattern> add_ignored() const {
    if (!bounds_.initial ||
        !is_mended_by([&](Index i) { return values_.at(i) + bounds_.initial->at(i); }))
      return {};
    return Pattern{"add_ignored",
                   "the values lack the gradient that was there before, so \"add\" overwrote it"};
  }

  /// A truncating cast is off by less than one step. `bias` looks for larger biases, and runs last.
  std::optional<Pattern> truncation() const {
    const double within_a_step = wrong_.share_of_wrong([&](Index i) {
      return std::abs(values_.at(i) - truth(i)) <= 1.25 * format_of(values_.dtype()).ulp(truth(i));
    });
    if (within_a_step < 0.95 || !leans_towards_zero()) return {};
    return Pattern{
        "towards_zero",
        "the values are biased towards zero by under a step, as from a cast that truncates"};
  }

  std::optional<Pattern> constant_factor() const {
    // Least squares, with each element weighted by how tightly it is bound.
    long double cross = 0;
    long double square = 0;
    for (const Index i : wrong_.examined.all) {
      const Bound bound = bounds_.at(i);
      if (bound.estimate.alternatives || !std::isfinite(truth(i)) || truth(i) == 0) continue;
      const long double radius = bound.radius(truth(i));
      cross += values_.at(i) / radius * (truth(i) / radius);
      square += truth(i) / radius * (truth(i) / radius);
    }
    const auto factor = static_cast<double>(cross / square);
    if (result_.comparison.failed < 3 || !std::isnormal(factor) ||
        !is_mended_by([&](Index i) { return values_.at(i) / factor; })) {
      return {};
    }
    const std::string text =
        std::abs(factor - 1) < 1e-3
            ? fmt::format("1 {} {:.2g}", factor > 1 ? '+' : '-', std::abs(factor - 1))
            : fmt::format("{:.4g}", factor);
    return Pattern{"constant_factor",
                   "every value is the true one times a constant factor of " + text};
  }

  std::optional<Pattern> bias() const {
    if (!leans_towards_zero()) return {};
    return Pattern{"towards_zero", "the values are biased towards zero"};
  }

 private:
  double truth(Index i) const { return bounds_.truth(i); }

  bool leans_towards_zero() const {
    return result_.comparison.failed >= 6 && wrong_.share_of_wrong([&](Index i) {
      return std::abs(values_.at(i)) < std::abs(truth(i));
    }) >= 0.95;
  }

  /// Whether undoing a fault brings every element close to its bound. The slack of 2.5 is there
  /// because undoing rounds again, and because these bounds come from the solver's quick pass.
  template <class Undo>
  bool is_mended_by(Undo undo) const {
    Index wrong_at_first = 0;
    for (const Index i : wrong_.examined.all) {
      const Bound bound = bounds_.at(i);
      if (bound.ratio(undo(i)) > 2.5) return false;
      wrong_at_first += bound.ratio(values_.at(i)) > 2.5 ? 1 : 0;
    }
    return wrong_at_first > 0;
  }

  const WrongTensor& wrong_;
  const Tensor& values_;
  const TensorResult& result_;
  const TensorBounds& bounds_;
};

}  // namespace

std::optional<Pattern> value_pattern(const WrongTensor& wrong) {
  if (std::optional<Pattern> pattern = forbidden_default(wrong)) return pattern;
  if (std::optional<Pattern> pattern = code_pattern(wrong)) return pattern;
  const Diagnosis diagnosis(wrong);
  // An exact match comes before any cause that merely fits.
  for (const auto attempt :
       {&Diagnosis::range_cut, &Diagnosis::nan_or_zero, &Diagnosis::add_ignored,
        &Diagnosis::planted_fault, &Diagnosis::constant_factor, &Diagnosis::truncation,
        &Diagnosis::looser_setting, &Diagnosis::bias}) {
    if (std::optional<Pattern> pattern = (diagnosis.*attempt)()) return pattern;
  }
  return {};
}

}  // namespace consistency
