#include "libconsistency/spec/attributes.hpp"

#include <fmt/format.h>

namespace consistency::spec {
namespace {

/// Keeps sums and products of attributes with sizes far from overflow.
constexpr Index max_integer = Index{1} << 20;

double read_real(const Json& value, const Attribute& attribute) {
  const double real = value.as_real();
  if (attribute.minimum && real < *attribute.minimum) {
    const bool can_be_off = std::holds_alternative<std::monostate>(attribute.fallback);
    value.expected(
        fmt::format("at least {}{}", *attribute.minimum, can_be_off ? ", or null for none" : ""));
  }
  if (attribute.maximum && real > *attribute.maximum)
    value.expected(fmt::format("at most {}", *attribute.maximum));
  return real;
}

RealPair read_real_pair(const Json& value, const Attribute& attribute) {
  if (!value.is(Json::Kind::list) || value.items.size() != 2)
    value.expected("a list of two numbers");
  return {read_real(value.items[0], attribute), read_real(value.items[1], attribute)};
}

}  // namespace

AttributeFormula::AttributeFormula(const Json& value, const Attribute& attribute, SizeReader& sizes)
    : kind_(attribute.kind), place_(value.place) {
  switch (kind_) {
    case AttributeKind::flag: other_ = value.as_flag(); return;
    case AttributeKind::real: other_ = read_real(value, attribute); return;
    case AttributeKind::real_pair: other_ = read_real_pair(value, attribute); return;
    case AttributeKind::choice: other_ = value.as_choice(attribute.choices, attribute.name); return;
    default: break;
  }

  least_ = static_cast<Index>(attribute.minimum.value_or(-max_integer));
  most_ = static_cast<Index>(attribute.maximum.value_or(max_integer));
  const bool is_list = kind_ != AttributeKind::integer && value.is(Json::Kind::list);
  const std::span<const Json> numbers = is_list ? std::span(value.items) : std::span(&value, 1);
  if (kind_ == AttributeKind::pair && (numbers.empty() || numbers.size() > 2))
    value.expected("one whole number, or two as [down, across]");
  if (numbers.size() > limits::rank) value.expected(fmt::format("at most {} axes", limits::rank));
  for (const Json& number : numbers) {
    if (number.is(Json::Kind::number)) number.as_integer(least_, most_);
    numbers_.push_back(sizes.size(number));
  }
}

AttributeValue AttributeFormula::value(Sizes& sizes) const {
  Shape numbers;
  for (const SizeFormula& number : numbers_)
    numbers.push_back(sizes.integer(number, least_, most_));
  switch (kind_) {
    case AttributeKind::integer: return numbers.front();
    case AttributeKind::pair: return Pair{numbers.front(), numbers.back()};
    case AttributeKind::list: return numbers;
    default: return other_;
  }
}

AttributeFormulas read_attributes(const Json& owner, const Operator& op, SizeReader& sizes) {
  const Json* const given = owner.find("attrs");
  if (given != nullptr) given->allow_only(names_of(op.attributes), op.name + " attribute");

  AttributeFormulas formulas;
  for (const Attribute& attribute : op.attributes) {
    if (const Json* const value = given == nullptr ? nullptr : given->find(attribute.name)) {
      formulas.try_emplace(attribute.name, *value, attribute, sizes);
    } else if (attribute.required) {
      (given != nullptr ? *given : *owner.find("op"))
          .fail(fmt::format(R"({} needs the attribute "{}" ({}). Add it to "attrs".)", op.name,
                            attribute.name, attribute.help));
    }
  }
  return formulas;
}

}  // namespace consistency::spec
