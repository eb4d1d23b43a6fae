#include "libconsistency/hunt/rule.hpp"

#include <fmt/format.h>

#include <bit>
#include <map>

#include "libconsistency/hunt/trial.hpp"

namespace consistency::hunt {
namespace {

using Pattern = Rule::Pattern;

constexpr Index widest_tile = 1024;

/// The simplest first.
std::vector<Pattern> patterns_of(Index size) {
  std::vector<Pattern> patterns{{}, {Pattern::Kind::remainder, 2, size % 2}};
  for (Index tile = 4; tile <= widest_tile; tile *= 2)
    patterns.push_back({Pattern::Kind::no_multiple, tile});
  patterns.push_back({Pattern::Kind::no_power_of_two});
  for (Index tile = 4; tile <= widest_tile; tile *= 2)
    patterns.push_back({Pattern::Kind::remainder, tile, size % tile});
  std::erase_if(patterns, [&](const Pattern& pattern) { return !pattern.holds(size); });
  return patterns;
}

class RuleFinder {
 public:
  RuleFinder(Index failing, Index step, const Probe& fails)
      : failing_(failing), step_(step), fails_(fails), known_{{failing, true}} {}

  Rule find() {
    for (const Index steps : {1, -1, 2, -2, 3}) ask(failing_ + steps * step_);
    for (Index size = step_; size <= std::max<Index>(4 * failing_, widest_tile); size *= 2) {
      if (size > 2 * widest_tile && (size < failing_ / 2 || size > 2 * failing_)) continue;
      for (const Index near : {size, size + step_, size + size / 2}) ask(near);
    }
    constexpr int most_rounds = 60;
    for (int round = 0; round < most_rounds && challenge(best_fit()); ++round) {
    }
    return best_fit().rule;
  }

 private:
  struct Fit {
    Rule rule;
    Index floor = 0;  ///< The nearest sizes of the pattern that passed.
    Index ceiling = 0;
    int failures = 0;  ///< Those that it accounts for, or -1 where one contradicts it.
  };

  /// Whether it was new.
  bool ask(Index size) {
    if (size < 1 || size % step_ != 0 || known_.contains(size)) return false;
    known_[size] = fails_(size);
    return true;
  }

  Fit fit(const Pattern& pattern) const {
    Fit found{{pattern, failing_, failing_, false, false}};
    for (const auto& [size, fails] : known_) {
      if (fails != false || !pattern.holds(size)) continue;
      if (size < failing_) found.floor = size;
      if (size > failing_ && found.ceiling == 0) found.ceiling = size;
    }
    Rule& rule = found.rule;
    rule.has_floor = found.floor > 0;
    rule.has_ceiling = found.ceiling > 0;
    for (const auto& [size, fails] : known_) {
      if (fails != true || !rule_spans(found, size) || !pattern.holds(size)) continue;
      rule.low = std::min(rule.low, size);
      rule.high = std::max(rule.high, size);
      ++found.failures;
    }
    for (const auto& [size, fails] : known_) {
      if (fails == true && size > rule.low && size < rule.high && !pattern.holds(size))
        found.failures = -1;
    }
    return found;
  }

  static bool rule_spans(const Fit& fit, Index size) {
    return size > fit.floor && (fit.ceiling == 0 || size < fit.ceiling);
  }

  Fit best_fit() const {
    Fit best = fit({});
    for (const Pattern& pattern : patterns_of(failing_)) {
      if (const Fit other = fit(pattern); other.failures > best.failures) best = other;
    }
    return best;
  }

  /// Asks for a size of the pattern near the middle of a gap, unless one there could not be told.
  bool bisect(const Pattern& pattern, Index below, Index above) {
    const Index middle = (below + above) / 2 / step_ * step_;
    for (Index away = 0; away <= std::min(above - below, widest_tile * step_); away += step_) {
      for (const Index size : {middle - away, middle + away}) {
        if (size > below && size < above && pattern.holds(size)) return ask(size);
      }
    }
    return false;
  }

  /// Asks for one size that could move the rule's ends or disprove its pattern, if any is left.
  bool challenge(const Fit& fit) {
    const Rule& rule = fit.rule;
    if (bisect(rule.pattern, fit.floor, rule.low)) return true;
    if (rule.has_ceiling && bisect(rule.pattern, rule.high, fit.ceiling)) return true;
    for (const Index far : {2 * failing_, 4 * failing_}) {
      if (!rule.has_ceiling && rule.high < far &&
          bisect(rule.pattern, far, far + 2 * rule.pattern.modulus * step_ + 2))
        return true;
    }
    if (ask(rule.low + rule.pattern.modulus * step_)) return true;
    for (Index tile = step_; tile <= widest_tile; tile *= 2) {
      const Index odd_multiple = ((rule.low + tile - 1) / tile | 1) * tile;
      if (odd_multiple < rule.high && ask(odd_multiple)) return true;
    }
    return false;
  }

  Index failing_;
  Index step_;
  const Probe& fails_;
  std::map<Index, std::optional<bool>> known_;
};

std::string text_of(const Pattern& pattern) {
  switch (pattern.kind) {
    case Pattern::Kind::any: return "";
    case Pattern::Kind::no_power_of_two: return "no power of two";
    case Pattern::Kind::no_multiple: return "no multiple of " + size_text(pattern.modulus);
    case Pattern::Kind::remainder: break;
  }
  if (pattern.modulus == 2) return pattern.remainder == 1 ? "odd" : "even";
  return (pattern.remainder == 0 ? "" : fmt::format("{} past ", pattern.remainder)) +
         "a multiple of " + size_text(pattern.modulus);
}

}  // namespace

bool Rule::Pattern::holds(Index size) const {
  switch (kind) {
    case Kind::remainder: return size % modulus == remainder;
    case Kind::no_multiple: return size % modulus != 0;
    case Kind::no_power_of_two: return !std::has_single_bit(static_cast<std::uint64_t>(size));
    default: return true;
  }
}

bool Rule::holds(Index size) const {
  if (low == high) return size == low;
  return pattern.holds(size) && size >= (has_floor ? low : 1) && (!has_ceiling || size <= high);
}

std::string Rule::text() const {
  if (low == high) return "is " + size_text(low);
  Names parts;
  if (pattern.kind != Pattern::Kind::any) parts.push_back(text_of(pattern));
  if (has_floor && has_ceiling) {
    parts.push_back(fmt::format("between {} and {}", size_text(low), size_text(high)));
  } else if (has_floor || has_ceiling) {
    parts.push_back(has_floor ? "at least " + size_text(low) : "at most " + size_text(high));
  }
  return "is " + (parts.empty() ? fmt::format("between {} and {}", size_text(low), size_text(high))
                                : listed(parts));
}

Rule find_rule(Index failing, Index step, const Probe& fails) {
  // An empty tensor is a case of its own.
  return failing == 0 ? Rule{{}, 0, 0, true, true} : RuleFinder(failing, step, fails).find();
}

}  // namespace consistency::hunt
