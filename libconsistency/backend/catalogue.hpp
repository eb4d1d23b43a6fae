#pragma once

#include <memory>

#include "libconsistency/backend/backend.hpp"

namespace consistency {
namespace reference {
class Definitions;
}

/// Everything that a spec can name: the operators, their references and the backends. It is made by
/// `ops::builtin_catalogue` and passed in, so libconsistency depends on no operator.
struct Catalogue {
  Operators operators;
  std::shared_ptr<const reference::Definitions> definitions;
  std::vector<std::unique_ptr<Backend>> backends;
  /// If not, reading a spec runs none of the code that it names.
  bool traces_references = true;

  /// Throws BadInput for an unknown name, suggesting the nearest.
  const Operator& require_operator(std::string_view name) const;
  /// Null for an unknown name.
  const Backend* find_backend(std::string_view name) const;
  Names backend_names() const;
};

}  // namespace consistency
