#pragma once

#include "libconsistency/backend/binding.hpp"
#include "libconsistency/spec/sizes.hpp"

namespace consistency::spec {

/// The keys by which a context reaches a kernel outside this program. `root` is the whole spec.
Binding read_binding(const Json& entry, const std::string& backend, const Json& root,
                     const Program& program, const std::filesystem::path& folder);

}  // namespace consistency::spec
