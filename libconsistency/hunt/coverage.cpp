#include "libconsistency/hunt/coverage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace consistency::hunt {
namespace {

/// Tensors that had the same share a line.
void add_by_tensor(const std::map<std::string, Names>& by_tensor, Names& lines) {
  std::map<std::set<std::string>, Names> tensors;
  for (const auto& [tensor, had] : by_tensor) tensors[{had.begin(), had.end()}].push_back(tensor);
  for (const auto& [had, names] : tensors)
    lines.push_back(fmt::format("{} ({})", listed_briefly(names), fmt::join(had, ", ")));
}

}  // namespace

std::string Coverage::text_of(const Trial& trial, const Trial& baseline) const {
  Names clauses = clauses_of(trial.changes, trial.seed);
  if (clauses.empty() || trial.sizes != baseline.sizes)
    clauses.push_back("the shapes are " + base_.shapes_text(trial));
  return fmt::format("{}", fmt::join(clauses, ", and "));
}

void Coverage::add(const PlannedTrial& planned, const Outcome& outcome, const Trial& baseline) {
  const Trial& trial = planned.trial;
  if (outcome.verdict == Outcome::Verdict::refused) {
    std::string words = outcome.reason;
    std::erase_if(words, [](unsigned char c) { return std::isalpha(c) == 0; });
    const auto [known, is_new] = refusals_.try_emplace(
        words, HuntRecord::Unsupported{outcome.reason, text_of(trial, baseline)});
    if (!is_new) ++known->second.trials;
  }
  if (outcome.verdict == Outcome::Verdict::too_large)
    too_large_.push_back(base_.shapes_text(trial) +
                         (outcome.reason.empty() ? "" : ": " + outcome.reason));
  if (!outcome.has_passed() && !outcome.has_failed()) return;

  ++tallies_[planned.kind].trials;
  tallies_[planned.kind].undecided += outcome.verdict == Outcome::Verdict::undecided ? 1 : 0;
  differed_by_rounding_ += outcome.differs_by_rounding ? 1 : 0;
  for (std::size_t d = 0; d < trial.sizes.size(); ++d) sizes_[d].insert(trial.sizes[d]);
  for (const auto& [tensor, layout] : trial.changes.layouts)
    add_once(layouts_[tensor], adjective_of(layout));
  for (const auto& [tensor, special] : trial.changes.specials)
    add_once(specials_[tensor], special_names.at(static_cast<std::size_t>(special)));
  had_edges_ |= trial.changes.has_edges;
  had_dirty_buffers_ |= trial.changes.has_dirty_buffers;
}

Names Coverage::varied_by(Kind kind) const {
  Names varied;
  if (kind == Kind::shapes) {
    for (const auto& [d, sizes] : sizes_) {
      const std::string name = base_.dimensions()[d].name();
      varied.push_back(sizes.size() == 1
                           ? fmt::format("{} only at {}", name, size_text(*sizes.begin()))
                           : fmt::format("{} at {} sizes from {} to {}", name, sizes.size(),
                                         size_text(*sizes.begin()), size_text(*sizes.rbegin())));
    }
    if (varied.empty()) varied.emplace_back("as written");
  }
  if (kind == Kind::layouts) add_by_tensor(layouts_, varied);
  if (kind == Kind::values && had_edges_) varied.emplace_back("--edges");
  if (kind == Kind::values) add_by_tensor(specials_, varied);
  if (kind == Kind::state)
    varied = {"a first call and later ones", "new values at the same addresses"};
  if (kind == Kind::state && had_dirty_buffers_) varied.emplace_back("dirty buffers");
  return varied;
}

void Coverage::write_to(HuntRecord& record) const {
  std::vector<HuntRecord::Tried> tried;
  for (const auto& [kind, tally] : tallies_)
    tried.push_back({name_of(kind), tally.trials, tally.undecided, varied_by(kind)});
  record.tried.insert(record.tried.begin(), tried.begin(), tried.end());
  for (const auto& [words, refusal] : refusals_) record.unsupported.push_back(refusal);
  if (!too_large_.empty())
    record.untried.push_back(fmt::format("{} too large, such as {}",
                                         counted(too_large_.size(), "trial"), too_large_.front()));
  if (differed_by_rounding_ > 0)
    record.notes.push_back(fmt::format("{} missed the fixed tolerance by rounding alone",
                                       counted(differed_by_rounding_, "trial")));
}

}  // namespace consistency::hunt
