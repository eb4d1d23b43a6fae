#pragma once

#include "libconsistency/io/bytes.hpp"
#include "libconsistency/spec/read.hpp"

namespace consistency::bench {

/// A spec file's cases, under the derived tolerance.
inline std::vector<Spec> load_derived(const std::filesystem::path& file,
                                      const Catalogue& catalogue) {
  return read_specs(io::read_file(file), file, catalogue, {.tolerance = "derived"});
}

}  // namespace consistency::bench
