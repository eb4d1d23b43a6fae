#pragma once

#include "libconsistency/backend/binding.hpp"

namespace consistency::spec {

/// The keys by which a context reaches a kernel outside this program. `root` is the whole spec.
Binding read_binding(const Json& entry, const std::string& backend, const Json& root,
                     const Program& program, const std::filesystem::path& folder);

/// The same binding for a program with other sizes. Throws BadInput where its arithmetic fails
/// there.
std::shared_ptr<const Binding> refit(const Binding& binding, const Program& program);

}  // namespace consistency::spec
