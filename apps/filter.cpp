#include "apps/filter.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

namespace consistency::app {
namespace {

/// Brackets stand for themselves, since cells are full of them.
bool has_match(const std::string& text, const std::string& filter) {
  std::string pattern = "*";
  for (const char c : filter)
    pattern += c == '[' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return fnmatch((pattern + "*").c_str(), text.c_str(), FNM_CASEFOLD) == 0;
}

}  // namespace

bool is_chosen(const CheckArguments& arguments, const std::string& file, const Spec& spec,
               std::size_t index) {
  if (arguments.matrix_case.value_or(index) != index) return false;
  Names texts{file, fmt::format("{} [{}]", spec.name, spec.matrix_cell)};
  for (const Node& node : spec.program.nodes) texts.push_back(node.op->name);
  return arguments.filters.empty() ||
         std::ranges::any_of(arguments.filters, [&](const std::string& filter) {
           return std::ranges::any_of(
               texts, [&](const std::string& text) { return has_match(text, filter); });
         });
}

}  // namespace consistency::app
