#include "libconsistency/spec/alias.hpp"

#include <fmt/format.h>

#include <algorithm>
#include "libconsistency/io/json_edits.hpp"

namespace consistency {

void Translation::set(const std::string& attribute, Json value) {
  Json& attributes = *entry_.find("attrs");
  if (const Json* const earlier = attributes.find(attribute)) {
    value.fail(fmt::format("this sets {}, and so does {}. Keep one of the two.", attribute,
                           earlier->place.path));
  }
  attributes.set(attribute, std::move(value));
}

void Translation::choose_operator(const std::string& name, const Json& why) {
  if (!is_foreign_ && name != op().literal)
    why.fail(fmt::format("this means {}, but the operator is {}.", name, op().literal));
  entry_.find("op")->literal = name;
}

const Json* Translation::input(std::string_view port) const {
  const Json* const inputs = entry_.find("inputs");
  return inputs == nullptr ? nullptr : inputs->find(port);
}

namespace spec {
namespace {

template <class Matches>
OperatorMatch own_operator(const Catalogue& catalogue, const Matches& matches) {
  const auto op = std::ranges::find_if(catalogue.operators, matches, &Operator::name);
  if (op == catalogue.operators.end()) return {};
  const auto lender = std::ranges::find(op->aliases, true, &Alias::applies_under_our_name);
  return {&*op, op->name, lender == op->aliases.end() ? nullptr : *lender};
}

template <class Matches>
OperatorMatch any_operator(const Catalogue& catalogue, const Matches& matches) {
  if (OperatorMatch own = own_operator(catalogue, matches); own.op != nullptr) return own;
  for (const Operator& op : catalogue.operators) {
    for (const Alias* const alias : op.aliases) {
      const auto name = std::ranges::find_if(alias->names, matches);
      if (name != alias->names.end()) return {&op, *name, alias, true};
    }
  }
  return {};
}

void check_foreign_keys(const OperatorMatch& match, const Json& stated, const Json& op) {
  Names known = names_of(match.op->attributes);
  for (const Alias::Setting& setting : match.alias->settings) {
    add_once(known, setting.attribute.name);
    if (!setting.attribute.required || stated.find(setting.attribute.name) != nullptr) continue;
    op.fail(fmt::format(R"({} needs the attribute "{}" ({}). Add it to "attrs".)", match.name,
                        setting.attribute.name, setting.attribute.help));
  }
  stated.allow_only(known, match.name + " attribute");
}

/// What a spec leaves out has the other library's default.
void add_foreign_defaults(const OperatorMatch& match, const Json& stated, const Json& entry,
                          Translation& translation) {
  for (Json& fallback : parse_json(match.alias->defaults, match.name).items) {
    fallback.place = translation.op().place;
    if (stated.find(fallback.key) != nullptr || entry.find("attrs")->find(fallback.key) != nullptr)
      continue;
    if (const Alias::Setting* const setting = match.setting(fallback.key)) {
      setting->translate(fallback, translation);
    } else {
      translation.set(fallback.key, fallback);
    }
  }
}

std::vector<NodeCheck> translate_node(Json& entry, const Catalogue& catalogue) {
  Json* const op = entry.is(Json::Kind::object) ? entry.find("op") : nullptr;
  const OperatorMatch match =
      op == nullptr ? OperatorMatch{} : find_operator(catalogue, op->literal);
  if (match.alias == nullptr) return {};
  if (!match.alias->refusal.empty()) op->fail(match.alias->refusal);
  op->literal = match.op->name;

  const bool had_attributes = entry.find("attrs") != nullptr;
  if (!had_attributes) entry.set("attrs", {.kind = Json::Kind::object, .place = op->place});
  const Json stated = *entry.find("attrs");
  if (match.is_foreign) check_foreign_keys(match, stated, *entry.find("op"));
  std::erase_if(entry.find("attrs")->items,
                [&](const Json& value) { return match.setting(value.key) != nullptr; });

  std::vector<NodeCheck> checks;
  Translation translation(entry, match.is_foreign, checks);
  for (const Json& value : stated.members()) {
    const Alias::Setting* const setting = match.setting(value.key);
    if (setting != nullptr && !value.is(Json::Kind::null)) setting->translate(value, translation);
  }
  if (match.is_foreign) add_foreign_defaults(match, stated, entry, translation);
  if (match.is_foreign && match.alias->finish) match.alias->finish(translation);
  if (!had_attributes && entry.find("attrs")->items.empty()) remove_key(entry, "attrs");
  return checks;
}

}  // namespace

const Alias::Setting* OperatorMatch::setting(std::string_view key) const {
  if (alias == nullptr || (!is_foreign && contains(names_of(op->attributes), key))) return nullptr;
  const auto found = std::ranges::find_if(alias->settings, [&](const Alias::Setting& setting) {
    return setting.attribute.name == key;
  });
  return found == alias->settings.end() ? nullptr : &*found;
}

OperatorMatch find_operator(const Catalogue& catalogue, std::string_view written) {
  written = unpadded(written);
  OperatorMatch exact =
      any_operator(catalogue, [&](const std::string& name) { return name == written; });
  if (exact.op != nullptr) return exact;
  return any_operator(catalogue, [word = lowercase(written)](const std::string& name) {
    return lowercase(name) == word;
  });
}

NodeChecks translate_aliases(Json& root, const Catalogue& catalogue) {
  Json* const graph = root.find("graph");
  if (graph == nullptr) return {translate_node(root, catalogue)};
  NodeChecks checks;
  for (Json& entry : graph->items) checks.push_back(translate_node(entry, catalogue));
  return checks;
}

}  // namespace spec
}  // namespace consistency
