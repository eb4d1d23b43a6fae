#pragma once

#include "libconsistency/spec/read.hpp"

namespace consistency::app {

/// The files that SPEC arguments name, each once. A folder gives the .json files below it, sorted.
/// Throws BadInput where that leaves none.
Names find_spec_files(const Names& arguments);

/// The text of one file, read once; "-" is standard input.
class SpecFile {
 public:
  explicit SpecFile(const std::string& file);

  std::vector<Spec> cases(const Catalogue& catalogue, const Overrides& overrides) const {
    return read_specs(text_, name_, catalogue, overrides);
  }

  /// Throws BadInput unless `--case index` names one of `count` cases.
  void require_case(std::size_t index, std::size_t count) const;

 private:
  std::string name_;
  std::string text_;
};

}  // namespace consistency::app
