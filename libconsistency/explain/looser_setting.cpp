#include <fmt/format.h>
#include <fmt/ranges.h>

#include "libconsistency/explain/wording.hpp"
#include "libconsistency/explain/wrong_tensor.hpp"
#include "libconsistency/numbers/error_model.hpp"

namespace consistency {
namespace {

/// One element whose bound a looser setting widens.
struct Widened {
  Index element;
  double size;
  double strict_reach, reach;
  double share_used;  ///< Its error beyond the final rounding, over the new reach beyond that.
};

template <class Measure>
double quantile(std::span<const Widened> elements, double share, Measure measure) {
  std::vector<double> values;
  for (const Widened& element : elements) values.push_back(std::invoke(measure, element));
  const auto at = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

/// A wrong tensor under a looser arithmetic than its context declares.
class Loosening {
 public:
  Loosening(const WrongTensor& wrong, const Arithmetic& looser)
      : wrong_(wrong), strict_(wrong.precision()), looser_(looser), solver_(loosened_inputs()) {}

  /// How much it widens the worst element's bound. None where that element is still far outside,
  /// which refutes most guesses for the price of one element.
  std::optional<double> widening_at_worst() {
    const Index worst = wrong_.result.comparison.worst;
    const ElementRef at{wrong_.observed.phase, wrong_.observed.tensor, worst};
    const Bound strict = wrong_.bounds.at(worst);
    const Bound loose{solver_.estimates({&at, 1}).front(), strict.dtype, strict.addend,
                      looser_.rounds_stochastically_to(strict.dtype)};
    const double widening = loose.reach() / strict.reach();
    // The thorough pass may still accept what this quick one does not.
    if (!(widening > 1) || loose.ratio(wrong_.values.at(worst)) > 4) return {};
    return widening;
  }

  /// Whether the errors fit it, and do not merely fit inside it.
  bool fits() {
    measure();
    if (widened_.empty() || !uses_its_room(widened_)) return false;
    // Narrow arithmetic errs in every element, and not just where the formula is delicate.
    if (is_blanket() && !uses_its_room(std::span(widened_).first((widened_.size() + 2) / 3)))
      return false;
    if (adds_noise_everywhere() &&
        (wrong_.has_a_place || is_rarely_wrong() || is_too_wide() || leans_one_way()))
      return false;
    return passes();
  }

  bool passes() {
    Observed observed = wrong_.observed;
    observed.elements = &wrong_.examined.all;
    return !solver_.judge({&observed, 1}).front().is_wrong();
  }

  /// The setting, as a noun phrase.
  std::string cause() const {
    if (is_blanket()) return fmt::format("{} arithmetic", name_of(looser_.accumulate));
    if (looser_.tf32 != strict_.tf32) return "TF32 factors";
    Names texts;
    for (const Freedom freedom : added().list()) texts.emplace_back(info_of(freedom).text);
    return listed(texts);
  }

  std::string pattern_name() const {
    if (is_blanket()) return fmt::format("{}_accumulation", name_of(looser_.accumulate));
    return looser_.tf32 != strict_.tf32 ? "tf32" : added().names().back();
  }

  /// Whether a small error of logic could look the same, since all it does is add noise.
  bool adds_noise_everywhere() const {
    return added().is_empty() || added().has(Freedom::narrow_partial_sums) ||
           added().has(Freedom::stochastic_rounding) || added().has(Freedom::fast_fp8_sums);
  }

  std::string advice() {
    measure();
    if (widened_.empty()) return "";
    if (adds_noise_everywhere() && is_too_wide())
      return "Allowing that would leave next to nothing checked at these sizes, so mend the "
             "kernel.";
    return fmt::format("If that is meant, {}. {}", line(), cost());
  }

 private:
  BoundInputs loosened_inputs() const {
    BoundInputs inputs = wrong_.solver.inputs();
    static_cast<Arithmetic&>(inputs.precision) = looser_;
    return inputs;
  }

  bool is_blanket() const { return looser_.accumulate != strict_.accumulate; }
  Freedoms added() const { return looser_.freedoms - strict_.freedoms; }
  const TensorBounds& loose_bounds() {
    return solver_.bounds(wrong_.observed.phase, wrong_.observed.tensor, wrong_.examined.all);
  }

  /// Finds the elements whose bounds it widens, among a sample, and sorts them by how much.
  void measure() {
    if (sampled_ > 0) return;
    const TensorBounds& bounds = loose_bounds();
    ElementSet elements = wrong_.examined.typical;
    elements.add(wrong_.result.comparison.worst);
    for (const Index i : elements) {
      ++sampled_;
      const Bound strict = wrong_.bounds.at(i), loose = bounds.at(i);
      const double truth = strict.estimate.value;
      if (!std::isfinite(truth) || !(loose.reach() > 1.25 * strict.reach())) continue;
      const double store = strict.radius(truth) - reference::sigmas_allowed * strict.estimate.sigma;
      const double share =
          (std::abs(wrong_.values.at(i) - truth) - store) / (loose.reach() - store);
      // A formula that can give any value at all fits any error.
      const bool is_free = loose.is_undecidable() && !adds_noise_everywhere();
      widened_.push_back({i, std::abs(truth), strict.reach(), loose.reach(),
                          is_free             ? 1
                          : std::isnan(share) ? 0
                                              : share});
    }
    std::ranges::stable_sort(widened_, {},
                             [](const Widened& w) { return w.reach / w.strict_reach; });
  }

  /// Whether a tenth of the elements have errors of a fair part of their new bounds.
  static bool uses_its_room(std::span<const Widened> elements) {
    return quantile(elements, 0.9, &Widened::share_used) >= 0.02;
  }

  /// Noise that is beyond the bounds at all is so in many elements.
  bool is_rarely_wrong() const {
    return 50 * wrong_.result.comparison.failed < wrong_.result.judged.count();
  }

  bool is_too_wide() const {
    return quantile(widened_, 0.95, &Widened::reach) > quantile(widened_, 0.75, &Widened::size) / 4;
  }

  /// Rounding errs both ways. Truncated factors and tensor cores' sums do not.
  bool leans_one_way() const {
    if (looser_.tf32 != strict_.tf32 || added().has(Freedom::fast_fp8_sums)) return false;
    const auto is_lopsided = [&](auto is_above) {
      return std::abs(wrong_.share_of_wrong(is_above) - 0.5) >= 0.45;
    };
    const auto value = [&](Index i) { return wrong_.values.at(i); };
    const auto truth = [&](Index i) { return wrong_.bounds.truth(i); };
    return wrong_.result.comparison.failed >= 20 &&
           (is_lopsided([&](Index i) { return value(i) > truth(i); }) ||
            is_lopsided([&](Index i) { return std::abs(value(i)) > std::abs(truth(i)); }));
  }

  std::string line() const {
    if (is_blanket())
      return fmt::format(R"(add "accumulate": "{}" to the context)", name_of(looser_.accumulate));
    if (looser_.tf32 != strict_.tf32) return R"(add "tf32": true to the context)";
    const std::string names = fmt::format(R"("{}")", fmt::join(added().names(), R"(", ")"));
    if ((added() - Freedoms::defaults()).is_empty())
      return fmt::format(R"(take {} out of "forbid")", names);
    return fmt::format(R"(add "allow": [{}] to the context)", names);
  }

  std::string cost() {
    const double then = quantile(widened_, 0.5, [](const Widened& w) { return w.reach / w.size; });
    const double now =
        quantile(widened_, 0.5, [](const Widened& w) { return w.strict_reach / w.size; });
    const double share = static_cast<double>(widened_.size()) / static_cast<double>(sampled_);
    std::string text = "It would stop catching ";
    text += then < 1 ? "errors under " + relative_text(then) : "even the wrong sign";
    if (share < 0.9) text += " in " + relative_text(share) + " of the elements";
    if (now < 1) text += ", where " + relative_text(now) + " fails now";
    if (const Names hidden = hidden_faults(); !hidden.empty())
      text += ", and could then miss " + listed(hidden, "or");
    return text + ".";
  }

  /// The planted faults that these inputs show now, and would not then.
  Names hidden_faults() {
    const TensorBounds& bounds = loose_bounds();
    std::vector<Index> elements;
    for (std::size_t k = 0; k < widened_.size(); k += widened_.size() / 128 + 1)
      elements.push_back(widened_[k].element);
    const FloatFormat format = format_of(wrong_.values.dtype());
    bool is_caught = false, is_still_caught = false;
    const auto judge = [&](Index i, double faulty) {
      is_caught |= wrong_.bounds.at(i).ratio(format.round(faulty)) > 1;
      is_still_caught |= bounds.at(i).ratio(format.round(faulty)) > 1;
    };
    const auto is_hidden = [&] {
      return std::exchange(is_caught, false) > std::exchange(is_still_caught, false);
    };

    Names hidden;
    if (!wrong_.solver.inputs().program->custom)
      wrong_.run_with({.drops_last_term = true}, elements, judge);
    if (is_hidden()) hidden.emplace_back("a dropped term");
    for (const Index i : elements) judge(i, format.truncate<double>(bounds.truth(i)));
    if (is_hidden() && is_narrower(wrong_.values.dtype(), strict_.accumulate))
      hidden.emplace_back("a truncating cast");
    return hidden;
  }

  const WrongTensor& wrong_;
  const Arithmetic strict_, looser_;
  Solver solver_;
  Index sampled_ = 0;
  std::vector<Widened> widened_;
};

/// A narrow accumulator leaves values that its type holds. Where the storage type is wider, that is
/// evidence, and without it the accumulator is not blamed.
std::vector<Arithmetic> narrower_accumulators(const WrongTensor& wrong) {
  std::vector<Arithmetic> settings;
  if (wrong.needs_a_large_pass()) return settings;
  for (const DType type : {DType::bf16, DType::f16, DType::f32}) {
    Arithmetic looser = wrong.precision();
    if (is_narrower(type, std::exchange(looser.accumulate, type)) &&
        !is_narrower(wrong.values.dtype(), type) &&
        wrong.share_of_wrong([&](Index i) { return holds(type, wrong.values.at(i)); }) == 1)
      settings.push_back(looser);
  }
  return settings;
}

std::vector<Arithmetic> narrow_settings(const WrongTensor& wrong) {
  const Arithmetic& strict = wrong.precision();
  Freedoms relevant = wrong.solver.consulted();
  if (is_narrower(wrong.values.dtype(), strict.accumulate))
    relevant.add(Freedom::stochastic_rounding);
  std::vector<Arithmetic> settings;
  const auto allow = [&](Freedoms freedoms) { settings.emplace_back(strict).freedoms |= freedoms; };
  for (const Freedom freedom : (relevant - strict.freedoms - Freedoms::defaults()).list()) {
    allow({freedom});
    // The reason to go through tanh is its fast instruction.
    if (freedom == Freedom::sigmoid_via_tanh) allow({freedom, Freedom::fast_math});
  }
  if (strict.dtype == DType::f32 && !strict.tf32) settings.emplace_back(strict).tf32 = true;
  return settings;
}

std::optional<Pattern> narrowest_that_fits(const WrongTensor& wrong,
                                           std::span<const Arithmetic> settings) {
  std::multimap<double, Arithmetic> by_width;
  for (const Arithmetic& looser : settings) {
    if (const std::optional<double> widening = Loosening(wrong, looser).widening_at_worst())
      by_width.emplace(*widening, looser);
  }
  for (const auto& [widening, looser] : by_width) {
    Loosening loosening(wrong, looser);
    if (!loosening.fits()) continue;
    return Pattern{
        loosening.pattern_name(),
        "the errors fit " + loosening.cause() +
            (loosening.adds_noise_everywhere() ? ", though a small error of logic can look the same"
                                               : ""),
        loosening.advice()};
  }
  return {};
}

}  // namespace

std::optional<Pattern> forbidden_default(const WrongTensor& wrong) {
  const Freedoms forbidden = Freedoms::defaults() - wrong.precision().freedoms;
  for (const Freedom freedom : (forbidden & wrong.solver.consulted()).list()) {
    Arithmetic looser = wrong.precision();
    looser.freedoms.add(freedom);
    Loosening loosening(wrong, looser);
    if (loosening.widening_at_worst() && loosening.passes())
      return Pattern{loosening.pattern_name(),
                     "the errors lie within those of " + loosening.cause(), loosening.advice()};
  }
  return {};
}

std::optional<Pattern> fitting_setting(const WrongTensor& wrong) {
  std::vector<Arithmetic> evident, last_resort;
  for (const Arithmetic& looser : narrower_accumulators(wrong))
    (looser.accumulate == wrong.values.dtype() ? last_resort : evident).push_back(looser);
  // In a trace of many nodes that is so wide that most errors of logic fit it.
  if (wrong.solver.inputs().program->is_traced) last_resort.clear();
  for (const std::vector<Arithmetic>& settings : {evident, narrow_settings(wrong), last_resort}) {
    if (std::optional<Pattern> pattern = narrowest_that_fits(wrong, settings)) return pattern;
  }
  return {};
}

std::string advice_on(const WrongTensor& wrong, const Arithmetic& looser) {
  return Loosening(wrong, looser).advice();
}

}  // namespace consistency
