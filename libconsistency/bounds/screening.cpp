#include "libconsistency/bounds/screening.hpp"

#include <array>
#include <bit>
#include <stdexcept>

#include "libconsistency/core/parallel.hpp"
#include "libconsistency/eval/evaluation.hpp"

namespace consistency {
namespace {

using reference::Screen;
using Evaluation = reference::Evaluation<Screen>;

/// What the screen found of one tensor, or of one thread's share of it.
struct Screened {
  double largest_share = 0;
  Coverage coverage = {};
  ElementSet suspects;
  Index seen = 0;
  Sharpness sharpness = {};

  void merge(const Screened& other) {
    largest_share = std::max(largest_share, other.largest_share);
    coverage.merge(other.coverage);
    suspects.add(other.suspects);
    seen += other.seen;
    sharpness.merge(other.sharpness);
  }
};

/// Screens one tensor on one thread. Elements gather in a batch, for vector code to judge.
class alignas(64) Screener {
 public:
  Screener(const OpenTensor& open, DType dtype)
      : open_(open),
        format_(format_of(dtype)),
        negligible_(negligible_in(dtype)),
        found_{.suspects = ElementSet(open.values->size())} {}

  const OpenTensor& tensor() const { return open_; }

  void take(Index element, const Screen& number, double addend) {
    if (!open_.elements.contains(element)) return;
    const Index i = count_++;
    observed_[i] = open_.values->at(element);
    truths_[i] = number.value();
    variances_[i] = number.variance();
    addends_[i] = addend;
    elements_[i] = element;
    if (i + 1 == batch_size) judge_batch();
  }

  const Screened& finish() {
    judge_batch();
    return found_;
  }

 private:
  static constexpr Index batch_size = 128;
  template <class T>
  using Batch = std::array<T, batch_size>;

  [[gnu::noinline]] void judge_batch() {
    Batch<double> shares, spreads, radii;
    const Index accepted = vectorised([&, format = format_, count = count_] {
      const double ceiling = format.largest() / 2;
      Index passed = 0, zeros = 0, clear_of_zero = 0;
      std::int64_t most = 0;  // The bits of shares are in the order of their values.
      for (Index i = 0; i < count; ++i) {
        const double size = std::abs(truths_[i]);
        const double spread = reference::sigmas_allowed * std::sqrt(variances_[i]);
        const double radius = radius_in(format, size, spread, addends_[i]);
        spreads[i] = spread;
        radii[i] = radius;
        shares[i] = size + spread < ceiling ? std::abs(observed_[i] - truths_[i]) / radius : 2;
        const Index passes = shares[i] <= 1 ? 1 : 0;
        passed += passes;
        zeros += passes & static_cast<Index>(size == 0);
        clear_of_zero += passes & static_cast<Index>(size > radius);
        most = std::max(most, std::bit_cast<std::int64_t>(shares[i]) & -passes);
      }
      found_.largest_share = std::max(found_.largest_share, std::bit_cast<double>(most));
      found_.coverage.merge(
          {.elements = passed, .zeros = zeros, .rejects_zeros = clear_of_zero > 0});
      return passed;
    });
    for (Index i = 0; accepted < count_ && i < count_; ++i) {
      if (!(shares[i] <= 1)) found_.suspects.add(elements_[i]);
    }
    measure_sharpness(shares, spreads, radii);
    found_.seen += std::exchange(count_, 0);
  }

  // Doubles that are not negative sort like their bits, and vector code can mask and compare those.
  static std::int64_t bits_if(Index condition, double value) {
    return std::bit_cast<std::int64_t>(value) & -condition;
  }
  static double largest_of(const Batch<std::int64_t>& bits, Index count) {
    std::int64_t most = 0;
    for (Index i = 0; i < count; ++i) most = std::max(most, bits[i]);
    return std::bit_cast<double>(most);
  }

  /// What Sharpness::add does, for the accepted elements of a batch.
  void measure_sharpness(const Batch<double>& shares, const Batch<double>& spreads,
                         const Batch<double>& radii) {
    Batch<std::int64_t> used, errors, ratios, reaches;
    double largest_error = 0;
    const Sharpness batch = vectorised([&, negligible = negligible_] {
      const Index count = count_;
      Index significant = 0, sharp = 0;
      for (Index i = 0; i < count; ++i) {
        const double size = std::abs(truths_[i]), radius = radii[i], spread = spreads[i];
        const double error = std::abs(observed_[i] - truths_[i]) - (radius - spread);
        const Index passes = shares[i] <= 1 ? 1 : 0;
        const Index counts = passes & static_cast<Index>(size + radius > negligible);
        const Index errs = passes & static_cast<Index>(std::min(error, spread) > 0);
        reaches[i] = bits_if(counts, radius);
        ratios[i] = bits_if(counts, size / radius);
        errors[i] = bits_if(errs, error);
        used[i] = bits_if(errs, error / spread);
        significant += counts;
        sharp += counts & static_cast<Index>(size >= Sharpness::sharp_ratio * radius);
      }
      largest_error = largest_of(errors, count);
      return Sharpness{significant,
                       sharp,
                       largest_of(ratios, count),
                       largest_of(reaches, count),
                       false,
                       std::min(largest_of(used, count), 1.0)};
    });
    Sharpness& all = found_.sharpness;
    all.merge(batch);
    if (batch.share_used == 0 || (batch.share_used < all.by_share.least_error() &&
                                  largest_error < all.by_size.least_error()))
      return;
    for (Index i = 0; i < count_; ++i) {
      if (errors[i] == 0) continue;
      all.by_share.offer({std::bit_cast<double>(used[i]), elements_[i]});
      all.by_size.offer({std::bit_cast<double>(errors[i]), elements_[i]});
    }
  }

  Batch<Index> elements_;
  Batch<double> observed_, truths_, variances_, addends_;
  Index count_ = 0;
  const OpenTensor& open_;
  FloatFormat format_;
  double negligible_;
  Screened found_;
};

/// One thread's screeners, one for each open tensor that the step writes.
std::vector<Screener> screeners_for(const Step& step, std::span<const OpenTensor> tensors,
                                    const std::vector<DType>& dtypes) {
  const auto is_written = [&](const OpenTensor& open) {
    return std::ranges::count(step.writes, open.tensor) > 0;
  };
  std::vector<Screener> screeners;
  screeners.reserve(std::ranges::count_if(tensors, is_written));
  for (const OpenTensor& open : tensors) {
    if (is_written(open)) screeners.emplace_back(open, dtypes[open.tensor]);
  }
  return screeners;
}

Evaluation::Sinks sinks_into(std::vector<Screener>& screeners) {
  return [&screeners](TensorId id) -> Evaluation::Sink {
    return [&screeners, id](Index i, const Screen& number, double addend) {
      for (Screener& screener : screeners) {
        if (screener.tensor().tensor == id) screener.take(i, number, addend);
      }
    };
  };
}

bool suits(const BoundInputs& inputs) {
  // A user's own reference costs the same for any number, so a screen would only add a call.
  return !inputs.program->custom &&
         std::ranges::all_of(inputs.program->nodes, [&](const Node& node) {
           return Screen::suits(arithmetic_of(node, inputs.precision));
         });
}

}  // namespace

Selection selection_of(std::span<const OpenTensor> tensors) {
  Selection selection;
  for (const OpenTensor& open : tensors) {
    if (!open.elements.is_empty()) selection[open.tensor].add(open.elements);
  }
  return selection;
}

Freedoms screen(const BoundInputs& inputs, const std::vector<DType>& dtypes, Phase phase,
                std::span<OpenTensor> tensors) {
  if (!suits(inputs)) return {};
  std::vector<Screened> found;
  found.reserve(tensors.size());
  for (const OpenTensor& open : tensors)
    found.push_back({.suspects = ElementSet(open.values->size())});

  const Selection selection = selection_of(tensors);
  Evaluation evaluation(inputs, dtypes, selection, phase);
  for (const Step* step : evaluation.steps()) {
    std::vector<std::vector<Screener>> by_thread(ThreadTeam::size());
    std::vector<Evaluation::Sinks> sinks;
    for (std::vector<Screener>& screeners : by_thread)
      sinks.push_back(sinks_into(screeners = screeners_for(*step, tensors, dtypes)));
    if (!evaluation.run_in_parallel(*step, Screen(), sinks)) return {};
    for (std::vector<Screener>& screeners : by_thread) {
      for (Screener& screener : screeners)
        found[&screener.tensor() - tensors.data()].merge(screener.finish());
    }
  }

  for (std::size_t t = 0; t < tensors.size(); ++t) {
    OpenTensor& open = tensors[t];
    if (found[t].seen < open.elements.count())
      throw std::logic_error("a reference left out an element that was asked for");
    open.result->comparison.merge({found[t].largest_share});
    open.result->coverage.merge(found[t].coverage);
    open.result->sharpness.merge(found[t].sharpness);
    open.elements = std::move(found[t].suspects);
  }
  return evaluation.consulted();
}

}  // namespace consistency
