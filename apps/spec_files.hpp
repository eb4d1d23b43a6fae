#pragma once

#include "libconsistency/spec/read.hpp"

namespace consistency::app {

/// The files that SPEC arguments name, each once. A folder gives the .json files below it, sorted.
/// Throws BadInput where that leaves none.
Names find_spec_files(const Names& arguments);

/// The cases of one file; "-" is standard input.
std::vector<Spec> load_spec_file(const std::string& file, const Catalogue& catalogue,
                                 const Overrides& overrides);

}  // namespace consistency::app
