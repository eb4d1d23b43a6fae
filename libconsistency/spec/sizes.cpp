#include "libconsistency/spec/sizes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "libconsistency/core/error.hpp"
#include "libconsistency/core/expression.hpp"
#include "libconsistency/random/counter_stream.hpp"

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

/// Wraps a size as JSON, so that Json's checks can word the error.
Json as_json(Index size, const Place& place) {
  return {.kind = Json::Kind::number,
          .literal = std::to_string(size),
          .number = static_cast<double>(size),
          .place = place};
}

}  // namespace

ShapeFormula ShapeFormula::of(const Shape& shape) {
  ShapeFormula formula;
  for (const Index size : shape) formula.sizes.push_back({size, {}});
  return formula;
}

SizeFormula SizeReader::size(const Json& value, std::string name) {
  if (value.is(Json::Kind::text)) {
    if (!decimal_comma_remedy(value.literal).empty()) value.expected("a whole number");
    return {value.literal, value.place};
  }
  if (!value.is(Json::Kind::object)) return {value.as_integer(), value.place};

  if (name.empty()) name = path_of(value);
  if (const Json* const choices = value.find("one_of")) {
    value.allow_only({"one_of"}, R"(key beside "one_of":)");
    if (choices->as_list().empty()) choices->expected("at least one size");
    SizeFormula::OneOf one_of{std::move(name), {}};
    for (const Json& choice : choices->items) one_of.choices.push_back(choice.as_integer());
    return {std::move(one_of), value.place};
  }
  value.allow_only({"min", "max", "one_of"});
  SizeFormula::Range range{std::move(name), {}};
  for (const char* const end : {"min", "max"})
    range.ends.push_back(
        size(value.require(end, R"(A range has "min" and "max", and includes both.)")));
  return {std::move(range), value.place};
}

ShapeFormula SizeReader::shape(const Json& value) {
  const auto is_number = [](const Json& item) { return item.is(Json::Kind::number); };
  if (!value.is(Json::Kind::list) || std::ranges::all_of(value.items, is_number))
    return ShapeFormula::of(value.as_shape());
  ShapeFormula formula{{}, value.place};
  for (const Json& item : value.items) formula.sizes.push_back(size(item));
  return formula;
}

NamedSizes SizeReader::named_sizes() {
  const Json* const declared = root_->find("sizes");
  if (declared == nullptr) return {};
  NamedSizes named;
  for (const Json& entry : declared->members()) {
    if (entry.is(Json::Kind::list))
      entry.expected(R"(a number, {"min": 1, "max": 9} or {"one_of": [1, 9]})");
    named.emplace_back(entry.key, size(entry, entry.key));
  }
  return named;
}

std::string SizeReader::path_of(const Json& range) {
  if (root_ != nullptr && paths_.empty()) collect_paths(*root_, "", paths_);
  return paths_.try_emplace(range.place.path, range.place.path).first->second;
}

Sizes::Chooser Sizes::Chooser::smallest() {
  return {[](const std::string& /*name*/, Index /*count*/) { return Index{0}; }, true};
}

Sizes::Chooser Sizes::Chooser::largest() {
  return {[](const std::string& /*name*/, Index count) { return count - 1; }, true};
}

Sizes::Chooser Sizes::Chooser::of_seed(std::uint64_t seed) {
  return {[seed](const std::string& name, Index count) {
    double outcome = 0;
    CounterStream(seed, "sizes." + name).integer({&outcome, 1}, count);
    return static_cast<Index>(outcome);
  }};
}

Index Sizes::integer(const SizeFormula& formula, Index least, Index most) {
  const Index size = value_of(formula);
  return size >= least && size <= most ? size
                                       : as_json(size, formula.place).as_integer(least, most);
}

Shape Sizes::shape(const ShapeFormula& formula) {
  Shape shape;
  for (const SizeFormula& size : formula.sizes) shape.push_back(integer(size, 0));
  if (limit_passed_by(shape).empty()) return shape;
  Json list{.kind = Json::Kind::list, .place = formula.place};
  for (const Index size : shape) list.items.push_back(as_json(size, formula.place));
  return list.as_shape();
}

void Sizes::reject_unused() const {
  for (const auto& [name, formula] : named_) {
    if (!values_.contains(name))
      formula.place.fail("no shape or attribute uses this size. Use it, or remove it.");
  }
}

std::string Sizes::drawn() const {
  Names settings;
  for (const auto& [name, size] : drawn_) settings.push_back(fmt::format("{}={}", name, size));
  return fmt::format("{}", fmt::join(settings, ", "));
}

Index Sizes::value_of(const SizeFormula& formula) {
  if (const auto* const number = std::get_if<Index>(&formula.value)) return *number;
  if (const auto* const range = std::get_if<SizeFormula::Range>(&formula.value)) {
    const Index least = integer(range->ends.front(), -max_elements, max_elements);
    const Index most = integer(range->ends.back(), least, max_elements);
    return drawn_[range->name] = least + choose_.pick(range->name, most - least + 1);
  }
  if (const auto* const one_of = std::get_if<SizeFormula::OneOf>(&formula.value)) {
    std::vector<Index> choices = one_of->choices;
    if (choose_.in_rising_order) std::ranges::sort(choices);
    return drawn_[one_of->name] = choices[choose_.pick(one_of->name, std::ssize(choices))];
  }
  try {
    return evaluate(std::get<SizeFormula::Expression>(formula.value),
                    [&](const std::string& name) { return lookup(name, formula); });
  } catch (const MalformedExpression& error) {
    formula.place.fail(error.what());
  }
}

Index Sizes::lookup(const std::string& name, const SizeFormula& user) {
  if (const auto known = values_.find(name); known != values_.end()) return known->second;
  if (named_.empty()) {
    user.place.fail(fmt::format(
        R"(expected a whole number, but found "{}". To name a size, declare it in "sizes".)",
        std::get<SizeFormula::Expression>(user.value)));
  }
  const auto found = std::ranges::find(named_, name, &NamedSizes::value_type::first);
  if (found == named_.end()) {
    Names known;
    for (const auto& [other, formula] : named_) known.push_back(other);
    user.place.fail(fmt::format("unknown size \"{}\". {}", name, suggest(name, known)));
  }
  const SizeFormula& formula = found->second;
  if (!resolving_.insert(name).second)
    formula.place.fail("this size is defined in terms of itself.");
  if (resolving_.size() > limits::nesting)
    formula.place.fail(
        fmt::format("sizes are defined in terms of others more than {} deep.", limits::nesting));
  const Index value = integer(formula);
  resolving_.erase(name);
  return values_[name] = value;
}

}  // namespace consistency::spec
