#pragma once

#include <filesystem>

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency {

/// What the command line replaces in a spec. Each is a short form or a JSON object.
struct Overrides {
  Names contexts = {};
  std::optional<std::string> tolerance = {};
  bool edges = false;
  /// Any other top-level keys, with their values in JSON.
  std::map<std::string, std::string> keys = {};
  /// In bytes, in place of what the machine has available.
  std::optional<std::uint64_t> max_memory = {};
  Index sample = 0;  ///< How many elements of each tensor to judge. Zero for all.
};

/// Every case of the spec, or the list of specs, in `text`, which was read from `file`. Tensor
/// files are found from that file's folder. Throws BadInput with the line, the key and a remedy.
std::vector<Spec> read_specs(std::string_view text, const std::filesystem::path& file,
                             const Catalogue& catalogue, const Overrides& overrides = {});

/// One case again, from a Spec's `source` or an edited copy of it. Paths start from `folder`.
Spec read_case(const Json& source, const std::filesystem::path& folder, const Catalogue& catalogue);

/// An edited copy of `original`'s source, with the same memory limit. None where the edit does not
/// fit the operator or the reference. Paths start from the current folder.
std::optional<Spec> read_variant(const Json& source, const Spec& original,
                                 const Catalogue& catalogue);

}  // namespace consistency
