#include "libconsistency/backend/catalogue.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace consistency {

const Operator& Catalogue::require_operator(std::string_view name) const {
  const auto found = std::ranges::find(operators, name, &Operator::name);
  if (found != operators.end()) return *found;
  throw BadInput(
      fmt::format("unknown operator \"{}\". {}", name, suggest(name, names_of(operators))));
}

const Backend* Catalogue::find_backend(std::string_view name) const {
  const auto found = std::ranges::find(backends, name, &Backend::name);
  return found == backends.end() ? nullptr : found->get();
}

Names Catalogue::backend_names() const {
  Names names;
  for (const auto& backend : backends) names.push_back(backend->name());
  return names;
}

}  // namespace consistency
