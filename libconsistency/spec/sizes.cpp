#include "libconsistency/spec/sizes.hpp"

#include <fmt/format.h>

#include "libconsistency/core/error.hpp"
#include "libconsistency/core/expression.hpp"

namespace consistency::spec {
namespace {

void collect_paths(const Json& value, const std::string& path,
                   std::map<std::string, std::string>& paths) {
  if (value.is(Json::Kind::object)) paths.emplace(value.place.path, path);
  for (std::size_t i = 0; i < value.items.size(); ++i) {
    const Json& item = value.items[i];
    if (item.items.empty() || item.key.size() + path.size() > 1000) continue;
    collect_paths(item,
                  value.is(Json::Kind::list) ? fmt::format("{}[{}]", path, i)
                                             : path + (path.empty() ? "" : ".") + item.key,
                  paths);
  }
}

}  // namespace

Sizes::Sizes(const Json& root, Chooser choose)
    : root_(root), declared_(root.find("sizes")), choose_(std::move(choose)) {}

Index Sizes::integer(const Json& value, Index least, Index most) {
  return resolve(value).as_integer(least, most);
}

Shape Sizes::shape(const Json& value) {
  Json resolved = value;
  if (value.is(Json::Kind::list)) {
    for (Json& size : resolved.items) size = resolve(size);
  }
  return resolved.as_shape();
}

void Sizes::reject_unused() const {
  if (declared_ == nullptr) return;
  for (const Json& size : declared_->members()) {
    if (!values_.contains(size.key))
      size.fail("no shape or attribute uses this size. Use it, or remove it.");
  }
}

std::string Sizes::drawn() const {
  Names settings;
  for (const auto& [name, size] : drawn_) settings.push_back(fmt::format("{}={}", name, size));
  return fmt::format("{}", fmt::join(settings, ", "));
}

std::string Sizes::path_of(const Json& range) {
  if (paths_.empty()) collect_paths(root_, "", paths_);
  return paths_.try_emplace(range.place.path, range.place.path).first->second;
}

Json Sizes::resolve(const Json& value, std::string name) {
  Index size = 0;
  if (value.is(Json::Kind::object)) {
    if (name.empty()) name = path_of(value);
    size = drawn_[name] = draw(value, name);
  } else if (value.is(Json::Kind::text)) {
    if (!decimal_comma_remedy(value.literal).empty()) value.expected("a whole number");
    try {
      size = evaluate(value.literal, [&](const std::string& used) { return lookup(used, value); });
    } catch (const MalformedExpression& error) {
      value.fail(error.what());
    }
  } else {
    return value;
  }
  return {.kind = Json::Kind::number,
          .literal = std::to_string(size),
          .number = static_cast<double>(size),
          .place = value.place};
}

Index Sizes::draw(const Json& value, const std::string& name) {
  if (const Json* const choices = value.find("one_of")) {
    value.allow_only({"one_of"}, R"(key beside "one_of":)");
    if (choices->as_list().empty()) choices->expected("at least one size");
    std::vector<Index> sizes;
    for (const Json& choice : choices->items) sizes.push_back(choice.as_integer());
    if (choose_.in_rising_order) std::ranges::sort(sizes);
    return sizes[choose_.pick(name, std::ssize(sizes))];
  }
  value.allow_only({"min", "max", "one_of"});
  const auto end = [&](const std::string& key, Index least) {
    return integer(value.require(key, R"(A range has "min" and "max", and includes both.)"), least,
                   max_elements);
  };
  const Index least = end("min", -max_elements);
  return least + choose_.pick(name, end("max", least) - least + 1);
}

Index Sizes::lookup(const std::string& name, const Json& where) {
  if (const auto known = values_.find(name); known != values_.end()) return known->second;
  if (declared_ == nullptr) {
    where.fail(fmt::format(
        R"(expected a whole number, but found "{}". To name a size, declare it in "sizes".)",
        where.literal));
  }
  const Json* const size = declared_->find(name);
  if (size == nullptr)
    where.fail(fmt::format("unknown size \"{}\". {}", name, suggest(name, declared_->keys())));
  if (size->is(Json::Kind::list))
    size->expected(R"(a number, {"min": 1, "max": 9} or {"one_of": [1, 9]})");
  if (!resolving_.insert(name).second) size->fail("this size is defined in terms of itself.");
  if (resolving_.size() > limits::nesting)
    size->fail(
        fmt::format("sizes are defined in terms of others more than {} deep.", limits::nesting));
  const Index value = resolve(*size, name).as_integer();
  resolving_.erase(name);
  return values_[name] = value;
}

}  // namespace consistency::spec
