#pragma once

#include <filesystem>
#include <functional>

#include "libconsistency/io/json.hpp"

namespace consistency::spec {

using PathRewrite = std::function<std::filesystem::path(const std::filesystem::path&)>;

/// Replaces each path that a context or a reference names.
void rewrite_paths(Json& entry, const PathRewrite& rewrite);

}  // namespace consistency::spec
