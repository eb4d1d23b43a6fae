#pragma once

#include "libconsistency/report/report.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency::replay {

/// One failure that was written to a folder.
struct Saved {
  std::filesystem::path spec;
  /// True if replaying needs the original context. A recording cannot show a broken guard, or a
  /// failure of only the inference pass.
  bool needs_its_context;

  std::string notice() const {
    return "saved " + spec.string() +
           (needs_its_context ? ", which needs its context: a recording cannot show this failure"
                              : "");
  }
};

/// Writes the worst seed of each group of failures as a folder in `parent`: a spec, its inputs,
/// and the failing contexts' results as recordings. Each folder appears whole or not at all. The
/// failures must have their evidence. Throws BadInput.
std::vector<Saved> save_failures(const Spec& spec, const CaseReport& report,
                                 const std::filesystem::path& parent);

/// Writes a failure that only `specs`, the JSON of a hunt's finding, can replay.
Saved save_specs(const Json& specs, const CaseReport& report, const std::filesystem::path& parent);

}  // namespace consistency::replay
