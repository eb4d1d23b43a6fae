#include <fmt/format.h>

#include <numeric>

#include "libconsistency/explain/wrong_tensor.hpp"

namespace consistency {

using reference::ArithmeticFault;
using reference::TermRange;

namespace {

/// Plants faults in the reference, and looks for one that gives the kernel's values.
class FaultSearch {
 public:
  explicit FaultSearch(const WrongTensor& wrong) : wrong_(wrong), sample_(wrong.sample(32)) {}

  std::optional<Pattern> run() {
    probe();
    if (const std::optional<TermRange> range = dropped_terms())
      return Pattern{"terms_dropped",
                     "the values are equal to the true result without " + text_of(*range)};
    if (std::optional<Pattern> pattern = tf32_factors()) return pattern;
    return narrow_accumulator();
  }

 private:
  /// What one wrong element lacks, in terms of the last sum that led to it.
  struct Shortfall {
    std::vector<long double> partial_sums;  ///< From zero terms to all.
    long double missing;
    long double tolerance;

    bool is_met_by(Index first, Index end) const {
      return std::abs(partial_sums[end] - partial_sums[first] - missing) <= tolerance;
    }
  };

  void probe() {
    reference::SumLog log;
    const std::span elements = std::span(sample_).first(std::min<std::size_t>(sample_.size(), 8));
    wrong_.run_with({.log = &log}, elements, [&](Index i, double truth) {
      // A mean is its sum, scaled.
      const long double scale = truth == 0 ? 1 : log.last_total / truth;
      Shortfall& shortfall = shortfalls_.emplace_back(
          Shortfall{{0},
                    (truth - wrong_.values.at(i)) * scale,
                    wrong_.bounds.at(i).radius(wrong_.values.at(i)) * std::abs(scale)});
      std::inclusive_scan(log.last_terms.begin(), log.last_terms.end(),
                          std::back_inserter(shortfall.partial_sums));
    });
    lengths_ = std::move(log.lengths);
    constexpr Index most_work = 20'000'000;
    tries_left_ = std::max<Index>(most_work / std::max<Index>(log.work, 1), 4);
  }

  /// Whether the sample has the values that `fault` gives, too closely to be chance. `rivals` is
  /// how many such faults had that chance.
  bool matches(const ArithmeticFault& fault, double rivals) {
    if (tries_left_ == 0) return false;
    --tries_left_;
    Index matched = 0;
    double chance = rivals;
    const auto compare = [&](Index i, double faulty) {
      const double radius = wrong_.bounds.at(i).radius(faulty);
      if (!(std::abs(wrong_.values.at(i) - faulty) <= radius)) return;
      ++matched;
      chance *= std::min(1.0, radius / std::abs(faulty - wrong_.bounds.truth(i)));
    };
    wrong_.run_with(fault, std::span(sample_).first(1), compare);
    if (matched == 0) return false;
    if (sample_.size() > 1) wrong_.run_with(fault, std::span(sample_).subspan(1), compare);
    return 10 * matched >= 9 * std::ssize(sample_) && chance < 0.01;
  }

  std::optional<TermRange> dropped_terms() {
    if (const std::optional<TermRange> range = dropped_from_last_sum()) return range;
    // Where the sum lies deeper, as in a softmax or a norm, try the tails that tiles leave.
    for (auto length = lengths_.rbegin(); length != lengths_.rend() && tries_left_ > 4; ++length) {
      std::set<Index> tails{3, *length / 2};
      for (Index tile = 1; tile < *length; tile *= 2) tails.insert({tile, *length % tile});
      for (const Index tail : tails) {
        const TermRange range{*length, *length - tail, *length};
        if (tail > 0 && tail < *length && tries_left_ > 4 &&
            matches({.dropped = range}, static_cast<double>(tails.size())))
          return range;
      }
    }
    return {};
  }

  /// The likeliest ranges come first: tails, heads, single terms, and then any other.
  std::optional<TermRange> dropped_from_last_sum() {
    if (shortfalls_.empty()) return {};
    const Index n = std::ssize(shortfalls_.front().partial_sums) - 1;
    std::erase_if(shortfalls_,
                  [&](const Shortfall& one) { return std::ssize(one.partial_sums) != n + 1; });
    double rivals = 0;
    int checks_left = 8;
    const auto is_dropped = [&](Index first, Index end) {
      ++rivals;
      return std::ranges::all_of(shortfalls_,
                                 [&](const Shortfall& one) { return one.is_met_by(first, end); }) &&
             checks_left-- > 0 && matches({.dropped = TermRange{n, first, end}}, rivals);
    };
    for (Index first = n - 1; first > 0; --first) {
      if (is_dropped(first, n)) return TermRange{n, first, n};
    }
    for (Index end = 1; end < n; ++end) {
      if (is_dropped(0, end)) return TermRange{n, 0, end};
    }
    constexpr Index longest_inner_range = 256;
    for (Index count = 1; count <= longest_inner_range; ++count) {
      for (Index first = 1; first + count < n; ++first) {
        if (is_dropped(first, first + count)) return TermRange{n, first, first + count};
      }
    }
    return {};
  }

  static std::string text_of(const TermRange& range) {
    const auto& [length, first, end] = range;
    const std::string terms = end - first == 1 ? "term" : counted(end - first, "term");
    if (first == 0 || end == length)
      return fmt::format("the {} {}, of {}", first == 0 ? "first" : "last", terms, length);
    if (end - first == 1) return fmt::format("term {}, of {}", first, length);
    return fmt::format("terms {} to {}, of {}", first, end - 1, length);
  }

  std::optional<Pattern> tf32_factors() {
    Arithmetic looser = wrong_.precision();
    if (looser.dtype != DType::f32 || std::exchange(looser.tf32, true)) return {};
    for (const auto tf32 : {ArithmeticFault::Tf32::rounded, ArithmeticFault::Tf32::truncated}) {
      if (!matches({.tf32 = tf32}, 2)) continue;
      return Pattern{"tf32",
                     fmt::format("the values are equal to the result with each factor {} to TF32",
                                 tf32 == ArithmeticFault::Tf32::rounded ? "rounded" : "truncated"),
                     advice_on(wrong_, looser)};
    }
    return {};
  }

  std::optional<Pattern> narrow_accumulator() {
    for (const DType type : {DType::f32, DType::f16, DType::bf16}) {
      Arithmetic looser = wrong_.precision();
      if (!is_narrower(type, std::exchange(looser.accumulate, type))) continue;
      for (const bool rounds_products : {false, true}) {
        ++tries_left_;
        if (!matches({.accumulator = format_of(type), .rounds_products = rounds_products}, 6))
          continue;
        return Pattern{
            fmt::format("{}_accumulation", name_of(type)),
            fmt::format("the values are equal to the result with each addition rounded to {}",
                        name_of(type)),
            advice_on(wrong_, looser)};
      }
    }
    return {};
  }

  const WrongTensor& wrong_;
  std::vector<Index> sample_;
  std::vector<Shortfall> shortfalls_;
  std::set<Index> lengths_;
  Index tries_left_ = 0;  ///< Each try can cost a pass over a whole graph.
};

}  // namespace

std::optional<Pattern> matching_fault(const WrongTensor& wrong) {
  // A user's own reference has no sums to plant a fault in.
  if (wrong.solver.inputs().program->custom || wrong.needs_a_large_pass()) return {};
  return FaultSearch(wrong).run();
}

}  // namespace consistency
