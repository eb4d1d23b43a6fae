#include "libconsistency/hunt/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "libconsistency/backend/binding.hpp"
#include "libconsistency/hunt/visibility.hpp"
#include "libconsistency/random/counter_stream.hpp"

namespace consistency::hunt {
namespace {

/// Those that have broken the most kernels come first.
Shape sizes_to_try(const Dimension& dimension, const Requirements& required) {
  Shape plain{1,  33,   0, 129, 7,   1025, 65'537, 2,    257, 769,
              64, 4097, 3, 31,  513, 96,   2049,   1024, 12};
  for (Index power = 4; power <= 16'384; power *= 2)
    plain.insert(plain.end(), {power + 1, power - 1, power, power * 3 / 2 + 1, power * 3 / 2});
  plain.insert(plain.end(), {5, 11, 37, 101, 251, 521, 1031, 4099, 80, 100, 160, 320, 1000, 5120,
                             32'769, 50'257, 65'535, 65'536});

  Shape sizes;
  const auto add = [&](Index size) {
    if (std::ranges::count(sizes, size) == 0) sizes.push_back(size);
  };
  const Slot& lead = dimension.members.front().slot;
  for (const Requirements::Size& limits : required.sizes) {
    if (limits.input != lead.input || limits.axis != lead.axis) continue;
    std::ranges::for_each(limits.choices, add);
    if (limits.most < Json::max_exact) add(limits.most);
  }
  for (const Index size : plain) {
    add((size + dimension.step - 1) / dimension.step * dimension.step);
    if (size < 64) add(size * dimension.step);
  }
  return sizes;
}

/// As a variance or a probability is.
bool is_never_negative(const Distribution& distribution) {
  const auto* const uniform = std::get_if<Uniform>(&distribution);
  const auto* const like = std::get_if<Like>(&distribution);
  return (uniform != nullptr && uniform->low >= 0) ||
         (like != nullptr && !like->sorted_values->empty() && like->sorted_values->front() > 0);
}

bool suits(Special special, const Draw& draw, const Spec& spec) {
  const DType dtype = storage_dtypes(spec.program, spec.contexts.front().precision)[draw.tensor];
  if (dtype == DType::boolean) return is_masking(special);
  const bool holds_coordinates =
      !draw.lattice.steps.empty() || std::holds_alternative<Boxes>(draw.distribution);
  if (!can_compute_in(dtype) || holds_coordinates) return false;
  // Tests often draw the data itself from [0, 1), without meaning anything by that.
  const bool is_the_data = draw.tensor == spec.program.nodes.front().inputs.front();
  if (!is_the_data && is_never_negative(draw.distribution))
    return special == Special::large || special == Special::small;
  return is_finite(special) || !spec.requirements.is_finite;
}

std::size_t least_rank(Layout layout) {
  switch (layout) {
    case Layout::misaligned: return 0;
    case Layout::transposed:
    case Layout::padded: return 2;
    case Layout::permuted: return 3;
    case Layout::channels_last: return 4;
    default: return 1;
  }
}

}  // namespace

Trial lightened(const BaseCase& base, Trial trial, std::optional<std::size_t> kept) {
  std::set<std::size_t> spent;
  if (kept) spent.insert(*kept);
  while (base.elements_of(trial) > TrialRunner::light_work / 4 &&
         spent.size() < trial.sizes.size()) {
    std::size_t longest = 0;
    while (spent.contains(longest)) ++longest;
    for (std::size_t d = longest; d < trial.sizes.size(); ++d) {
      if (!spent.contains(d) && trial.sizes[d] > trial.sizes[longest]) longest = d;
    }
    const Index step = base.dimensions()[longest].step;
    const Trial shorter =
        trial.with_size(longest, std::max(trial.sizes[longest] / 2 / step, Index{1}) * step);
    if (shorter.sizes[longest] < trial.sizes[longest] &&
        base.takes(longest, shorter.sizes[longest])) {
      trial = shorter;
    } else {
      spent.insert(longest);
    }
  }
  return trial;
}

Plan::Plan(const BaseCase& base, const Options& options, Trial baseline, bool has_backward)
    : base_(base), options_(options), baseline_(std::move(baseline)) {
  const auto is_wanted = [&](Kind kind) { return !options.skipped.contains(kind); };
  if (is_wanted(Kind::shapes)) {
    omissions_ = base.fixed_axes();
    for (std::size_t d = 0; d < base.dimensions().size(); ++d) plan_shapes(d);
    if (!options.is_large) omissions_.emplace_back("tensors past 2^31 elements: add --large");
  }
  if (is_wanted(Kind::layouts)) plan_layouts(has_backward);
  if (is_wanted(Kind::values) && !varies_values())
    omissions_.emplace_back(R"(values: without a "reference", rounding would look like a bug)");
  if (varies_values()) plan_values();
  if (is_wanted(Kind::state)) plan_state();
  for (const Kind kind : options.skipped) omissions_.push_back(name_of(kind) + ": skipped");
}

bool Plan::varies_values() const {
  return !options_.skipped.contains(Kind::values) && base_.spec().program.has_reference();
}

void Plan::add(Kind kind, std::size_t rank, Trial trial) {
  // Those past 2^31 elements were asked for, so they do not wait for all the others.
  const double cost = std::min(base_.elements_of(trial) / (TrialRunner::light_work / 4), 50.0);
  queue_.emplace(static_cast<double>(rank) + cost, PlannedTrial{kind, std::move(trial)});
}

void Plan::plan_shapes(std::size_t dimension) {
  const Dimension& varied = base_.dimensions()[dimension];
  for (std::size_t rank = 0; const Index size : sizes_to_try(varied, base_.spec().requirements))
    add(Kind::shapes, rank++, lightened(base_, baseline_.with_size(dimension, size), dimension));
  if (!options_.is_large) return;
  // Far enough that whole rows lie past the limit, in the largest input that this dimension has.
  const double of_one =
      base_.elements_of(baseline_.with_size(dimension, 2 * baseline_.sizes[dimension])) /
      static_cast<double>(2 * baseline_.sizes[dimension]);
  const auto steps =
      static_cast<Index>(1.01 * TrialRunner::large_elements / of_one) / varied.step + 1;
  add(Kind::shapes, 0, baseline_.with_size(dimension, steps * varied.step));
}

void Plan::plan_layouts(bool has_backward) {
  const Spec& spec = base_.spec();
  Names untold;
  for (const TensorId id : spec.program.sources()) {
    const TensorInfo& tensor = spec.program.tensors[id];
    if (tensor.literal || tensor.name.ends_with(".initial") ||
        (!has_backward && tensor.name.ends_with(".grad")))
      continue;
    std::size_t rank = 0;
    for (const Layout layout :
         {Layout::transposed, Layout::channels_last, Layout::permuted, Layout::padded,
          Layout::misaligned, Layout::strided, Layout::broadcast}) {
      if (tensor.shape.size() < least_rank(layout) || !spec.requirements.allows(layout)) continue;
      if (!can_be_laid_out(spec, tensor, layout)) {
        add_once(untold, tensor.name);
        continue;
      }
      layouts_.emplace_back(tensor.name, layout);
      add(Kind::layouts, 2 * rank++,
          {baseline_.sizes, baseline_.seed, {.layouts = {{tensor.name, layout}}}});
    }
  }
  if (spec.requirements.layouts)
    omissions_.emplace_back(R"(the layouts that "requires" rules out)");
  if (!untold.empty())
    omissions_.push_back(fmt::format("{} layouts of {}: no context takes their strides",
                                     layouts_.empty() ? "other" : "some", listed_briefly(untold)));
}

void Plan::plan_values() {
  using enum Special;
  const Spec& spec = base_.spec();
  constexpr Seed kinds_of_edges = 8;
  for (Seed k = 0; k < 3 * kinds_of_edges; ++k)
    add(Kind::values, 2 * k + 1, {baseline_.sizes, baseline_.seed + k, {.has_edges = true}});
  for (const Draw& draw : spec.draws) {
    const TensorInfo& tensor = spec.program.tensors[draw.tensor];
    if (tensor.literal || std::ranges::count(spec.program.inputs, draw.tensor) == 0) continue;
    std::size_t rank = 0;
    for (const Special special :
         {negative, nan, masked_start, offset_up, zero, offset_down, large, masked_rows, inf,
          minus_inf, small, zero_rows, masked_end, nan_run, inf_run}) {
      if (!suits(special, draw, spec)) continue;
      specials_.emplace_back(tensor.name, special);
      // A special takes one of three places or sizes by the seed.
      for (Seed k = 0; k < 3; ++k)
        add(Kind::values, rank + 15 * k,
            {baseline_.sizes, baseline_.seed + k, {.specials = {{tensor.name, special}}}});
      ++rank;
    }
  }
  if (spec.requirements.is_finite)
    omissions_.emplace_back("NaN and infinities: the spec requires finite values");
}

// Every trial is one shape after another in the same process. These add the same shape again.
void Plan::plan_state() {
  for (Seed k = 1; k <= 3; ++k) add(Kind::state, 0, {baseline_.sizes, baseline_.seed + k});
  if (std::ranges::any_of(base_.spec().contexts, [](const Context& context) {
        return context.binding && !context.binding->buffers.empty();
      }))
    add(Kind::state, 1, {baseline_.sizes, baseline_.seed, {.has_dirty_buffers = true}});
}

PlannedTrial Plan::combination(std::uint64_t number) const {
  CounterStream stream(options_.seed, fmt::format("hunt.{}", number));
  const auto below = [&](std::size_t count) {
    double chosen = 0;
    stream.integer({&chosen, 1}, count);
    return static_cast<std::size_t>(chosen);
  };
  PlannedTrial planned{Kind::shapes, {baseline_.sizes, baseline_.seed + number}};
  Trial& trial = planned.trial;
  if (!options_.skipped.contains(Kind::shapes) && !trial.sizes.empty()) {
    for (std::size_t d = 0; d < trial.sizes.size(); ++d) {
      const Dimension& dimension = base_.dimensions()[d];
      Shape sizes = sizes_to_try(dimension, base_.spec().requirements);
      std::erase_if(sizes, [](Index size) { return size == 0 || size > 5000; });
      const Index any = static_cast<Index>(1 + below(std::size_t{4} << below(8))) * dimension.step;
      const Index size = below(2) == 0 && !sizes.empty() ? sizes[below(sizes.size())] : any;
      if (below(4) > 0 && base_.takes(d, size)) trial.sizes[d] = size;
    }
    trial = lightened(base_, trial, below(trial.sizes.size()));
  }
  if (!layouts_.empty() && below(3) == 0) {
    planned.kind = Kind::layouts;
    trial.changes.layouts.insert(layouts_[below(layouts_.size())]);
  }
  if (varies_values() && below(2) == 0) {
    planned.kind = Kind::values;
    trial.changes.has_edges = specials_.empty() || below(3) == 0;
    if (!trial.changes.has_edges) trial.changes.specials.insert(specials_[below(specials_.size())]);
  }
  return planned;
}

std::optional<PlannedTrial> Plan::next() {
  if (!queue_.empty()) return std::move(queue_.extract(queue_.begin()).mapped());
  constexpr std::uint64_t usual_combinations = 500;
  const bool varies_something =
      !options_.skipped.contains(Kind::shapes) || !layouts_.empty() || varies_values();
  if (!varies_something || (combinations_ >= usual_combinations && !options_.is_open_ended))
    return {};
  return combination(++combinations_);
}

std::map<Kind, std::size_t> Plan::left() const {
  std::map<Kind, std::size_t> counts;
  for (const auto& [rank, planned] : queue_) ++counts[planned.kind];
  return counts;
}

}  // namespace consistency::hunt
