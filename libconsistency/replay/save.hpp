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
};

/// Writes the worst seed of each group of failures as a folder in `parent`: a spec, its inputs,
/// and the failing contexts' results as recordings. Each folder appears whole or not at all. The
/// failures must have their evidence. Throws BadInput.
std::vector<Saved> save_failures(const Spec& spec, const CaseReport& report,
                                 const std::filesystem::path& parent);

}  // namespace consistency::replay
