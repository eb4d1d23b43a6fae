#include <fmt/format.h>

#include "libconsistency/explain/causes.hpp"

namespace consistency {
namespace {

using reference::CodeFault;

Pattern pattern_of(CodeFault fault, std::string_view opening) {
  return {std::string(info_of(fault).name), fmt::format("{} {}", opening, info_of(fault).text)};
}

/// Looks for the usual faults of quantised kernels in one wrong tensor.
class CodeDiagnosis {
 public:
  explicit CodeDiagnosis(const WrongTensor& wrong)
      : wrong_(wrong), program_(*wrong.solver.inputs().program), dtype_(wrong.values.dtype()) {}

  std::optional<Pattern> run() const {
    if (std::optional<Pattern> pattern = planted_fault()) return pattern;
    if (is_a_scale()) return wrong_scale();
    return is_code(dtype_) ? wrong_codes() : std::nullopt;
  }

 private:
  double value(Index i) const { return wrong_.values.at(i); }
  double truth(Index i) const { return wrong_.bounds.truth(i); }
  bool is_right_for(Index i, double other) const { return wrong_.bounds.at(i).ratio(other) <= 1; }
  bool nearly_all(const std::function<bool(Index)>& test) const {
    return wrong_.share_of_wrong(test) >= 0.9;
  }
  bool has_many() const { return wrong_.result.comparison.failed >= 4; }

  std::optional<Pattern> planted_fault() const {
    if (program_.is_traced) return {};
    const std::vector<Index> sample = wrong_.sample(32);
    for (const reference::CodeFaultInfo& row : reference::code_faults) {
      Index matched = 0;
      wrong_.run_with({.in_codes = row.fault}, sample, [&](Index i, double faulty) {
        Bound about_faulty = wrong_.bounds.at(i);
        about_faulty.estimate = {faulty, 0, about_faulty.estimate.sigma};
        matched += about_faulty.ratio(value(i)) <= 1 && !is_right_for(i, faulty) ? 1 : 0;
      });
      // Among few codes, a wrong one can match by chance, unless the fault shows so seldom.
      const bool is_rare =
          row.fault == CodeFault::no_saturation || row.fault == CodeFault::zero_by_zero;
      if (10 * matched >= 9 * std::ssize(sample) && (has_many() || is_rare || !is_code(dtype_)))
        return pattern_of(row.fault, "the values are those of");
    }
    return {};
  }

  /// A result that is much smaller than the codes beside it.
  bool is_a_scale() const {
    const Node& node = program_.nodes[program_.producer(wrong_.observed.tensor).node];
    if (!program_.is_traced)
      return node.results.size() > 1 && node.results[1] == wrong_.observed.tensor;
    return std::ranges::any_of(program_.outputs, [&](TensorId id) {
      const TensorInfo& codes = program_.tensors[id];
      return is_code(codes.dtype.value()) && element_count(codes.shape) >= 4 * wrong_.values.size();
    });
  }

  std::optional<Pattern> wrong_scale() const {
    if (nearly_all([&](Index i) { return !std::isfinite(value(i)); })) return {};
    const auto is_from = [&](Index distance) {
      return has_many() && nearly_all([&](Index i) {
               const Index other = i + distance;
               return other < 0 || other >= wrong_.values.size() ||
                      (wrong_.examined.all.contains(other) && is_right_for(other, value(i)));
             });
    };
    if (is_from(1) || is_from(-1)) return pattern_of(CodeFault::next_scale, "each is");

    const Index worst = wrong_.result.comparison.worst;
    const double factor = value(worst) / truth(worst);
    const bool is_constant =
        nearly_all([&](Index i) { return is_right_for(i, value(i) / factor); });
    if (has_many() && !is_constant && factor > 1 &&
        nearly_all([&](Index i) { return value(i) == value(worst); }))
      return Pattern{"scale_floor", fmt::format("no scale is under {:.6g}", value(worst)),
                     program_.is_traced
                         ? ""
                         : R"(If that is meant, give it as "min_scale" in the attributes.)"};
    Pattern pattern = pattern_of(CodeFault::wrong_maximum, "the scales come from");
    if (is_constant && has_many()) {
      pattern.text += fmt::format(": each is {:.4g} times the true one", factor);
    } else if (nearly_all([&](Index i) { return std::abs(value(i)) < std::abs(truth(i)); })) {
      pattern.text += ": it is too small, as where it lacks abs or covers part of its block";
    }
    if (dtype_ == DType::e8m0 && !program_.is_traced && (factor == 2 || factor == 0.5))
      pattern.advice =
          R"(Libraries round this exponent in three ways. "scale_rounding" in the attributes names the one that is meant.)";
    return pattern;
  }

  std::optional<Pattern> wrong_codes() const {
    const double poison = value_of_bits(dtype_, static_cast<std::uint32_t>(info_of(dtype_).poison));
    const double lowest = lowest_in(dtype_), highest = highest_in(dtype_);
    if (has_many() && nearly_all([&](Index i) { return value(i) == poison; }))
      return Pattern{"never_written", "each wrong value is what the memory held before the call"};
    if (nearly_all(
            [&](Index i) { return truth(i) == 0 && (std::isnan(value(i)) || value(i) == lowest); }))
      return pattern_of(CodeFault::zero_by_zero, "the values fit");
    if (nearly_all([&](Index i) {
          return (truth(i) == lowest || truth(i) == highest) &&
                 !(std::abs(value(i) - truth(i)) <= highest / 2);
        }))
      return pattern_of(CodeFault::no_saturation, "the values fit");
    if (!has_many()) return {};
    if (dtype_ == DType::u8 && nearly_all([&](Index i) {
          return is_right_for(i, std::fmod(value(i), 16) * 16 + std::floor(value(i) / 16));
        }))
      return pattern_of(CodeFault::swapped_nibbles, "the values fit");
    const auto step = [&](Index i) {
      return is_float(dtype_) ? format_of(dtype_).ulp(value(i)) : 1;
    };
    if (nearly_all([&](Index i) {
          return is_right_for(i, value(i) + std::copysign(step(i), truth(i)));
        }) ||
        nearly_all([&](Index i) { return is_right_for(i, value(i) + step(i)); }))
      return pattern_of(CodeFault::truncated_codes, "the values fit");
    return {};
  }

  const WrongTensor& wrong_;
  const Program& program_;
  DType dtype_;
};

}  // namespace

std::optional<Pattern> code_pattern(const WrongTensor& wrong) {
  const Program& program = *wrong.solver.inputs().program;
  const bool has_codes =
      std::ranges::any_of(program.nodes, [](const Node& node) { return node.op->is_quantized; }) ||
      (program.is_traced && std::ranges::any_of(program.outputs, [&](TensorId id) {
         return is_code(program.tensors[id].dtype.value());
       }));
  return has_codes ? CodeDiagnosis(wrong).run() : std::nullopt;
}

}  // namespace consistency
