#include "libconsistency/run/run_group.hpp"

#include <algorithm>

namespace consistency {
namespace {

template <class Item>
std::size_t place_of(std::vector<Item>& items, const Item& item) {
  const auto place = static_cast<std::size_t>(std::ranges::find(items, item) - items.begin());
  if (place == items.size()) items.push_back(item);
  return place;
}

/// Sorts runs into groups by the formats of their inputs.
struct Plan {
  std::vector<RunGroup> groups;
  std::vector<SourceFormats> keys;

  RunGroup& group_for(const SourceFormats& key) {
    const std::size_t place = place_of(keys, key);
    groups.resize(keys.size());
    return groups[place];
  }
};

}  // namespace

Tensors RunGroup::values(const Spec& spec, const Tensors& drawn, Seed seed) const {
  if (!spec.edges) return drawn;
  SourceFormats narrowest = planned_runs.front().formats;
  for (const PlannedRun& planned : planned_runs)
    narrowest = common_formats(narrowest, planned.formats);
  return with_edges(spec, drawn, narrowest, seed);
}

std::vector<ContextRun> RunGroup::start(const Spec& spec, const Catalogue& catalogue,
                                        const Tensors& unrounded) const {
  std::vector<ContextRun> runs;
  runs.reserve(planned_runs.size());
  for (const PlannedRun& planned : planned_runs) {
    const std::size_t twin =
        std::ranges::find(planned_runs, planned.formats, &PlannedRun::formats) -
        planned_runs.begin();
    Tensors sources = twin < runs.size() ? runs[twin].inputs.given
                                         : round_sources(spec, unrounded, planned.formats);
    const Context& context = spec.contexts[planned.context];
    const Program& definition = context.definition_of(spec.program);
    sources.resize(definition.tensors.size());
    runs.push_back(
        {planned.context,
         {catalogue.definitions.get(), &definition, context.precision, std::move(sources)}});
  }
  return runs;
}

std::vector<RunGroup> plan_single_runs(const Spec& spec, const std::vector<int>& contexts) {
  Plan plan;
  for (const int context : contexts) {
    const SourceFormats own = source_formats(spec, spec.contexts[context].precision);
    plan.group_for(own).planned_runs.push_back({context, own});
  }
  return std::move(plan.groups);
}

std::vector<RunGroup> plan_paired_runs(const Spec& spec, const std::vector<int>& contexts) {
  Plan plan;
  const auto own = [&](int context) {
    return source_formats(spec, spec.contexts[context].precision);
  };

  for (std::size_t i = 0; i < contexts.size(); ++i) {
    for (std::size_t j = i + 1; j < contexts.size(); ++j) {
      const bool shared = spec.cast == Cast::shared;
      const SourceFormats common =
          shared ? common_formats(own(contexts[i]), own(contexts[j])) : SourceFormats();
      RunGroup& group = plan.group_for(common);
      const auto planned = [&](int context) {
        // A recording cannot run again on other inputs.
        const bool keeps_own = !shared || !spec.contexts[context].recording.empty();
        return place_of(group.planned_runs, {context, keeps_own ? own(context) : common});
      };
      const std::size_t earlier = planned(contexts[i]);
      group.pairs.emplace_back(earlier, planned(contexts[j]));
    }
  }
  return std::move(plan.groups);
}

}  // namespace consistency
