#pragma once

#include <filesystem>

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency::spec {

/// The dtype that `word` names, failing at `where`.
DType read_dtype(std::string_view word, const Json& where);

void read_contexts(const Json& root, const Catalogue& catalogue,
                   const std::filesystem::path& folder, Spec& spec);

}  // namespace consistency::spec
