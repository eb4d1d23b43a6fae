#include "libconsistency/hunt/trial.hpp"

#include <fmt/format.h>

#include <array>

#include "libconsistency/spec/form.hpp"

namespace consistency::hunt {

Names clauses_of(const Changes& changes, Seed seed) {
  constexpr std::array of_specials{"has a NaN",
                                   "has a run of NaNs",
                                   "has +inf",
                                   "has a run of +inf",
                                   "has -inf",
                                   "has rows whose start is masked",
                                   "has rows whose end is masked",
                                   "has whole rows masked",
                                   "has a large positive offset",
                                   "has a large negative offset",
                                   "is all negative",
                                   "is all zero",
                                   "has rows of zeros",
                                   "is 1,000 times as large",
                                   "is 1,000 times as small"};
  constexpr std::array of_edges{"ordinary values", "ties",        "a large mean", "a tiny spread",
                                "subnormals",      "huge values", "kinks",        "a wide range"};
  Names clauses;
  for (const auto& [tensor, layout] : changes.layouts)
    clauses.push_back(tensor + " is " + adjective_of(layout));
  for (const auto& [tensor, special] : changes.specials)
    clauses.push_back(tensor + " " + of_specials.at(static_cast<std::size_t>(special)));
  if (changes.has_edges)
    clauses.push_back(fmt::format("--edges draws {}", of_edges.at(seed % of_edges.size())));
  if (changes.has_dirty_buffers) clauses.emplace_back("the buffers start dirty");
  return clauses;
}

std::string adjective_of(Layout layout) {
  return layout == Layout::channels_last ? "channels-last"
                                         : spec::layout_names.at(static_cast<std::size_t>(layout));
}

Special family_of(Special special) {
  switch (special) {
    case Special::nan_run: return Special::nan;
    case Special::inf_run: return Special::inf;
    case Special::masked_start:
    case Special::masked_end: return Special::minus_inf;
    case Special::large: return Special::offset_up;
    case Special::offset_down: return Special::negative;
    case Special::zero_rows: return Special::zero;
    default: return special;
  }
}

std::string size_text(Index size) {
  return size < 1000 ? std::to_string(size)
                     : fmt::format("{},{:03}", size_text(size / 1000), size % 1000);
}

}  // namespace consistency::hunt
