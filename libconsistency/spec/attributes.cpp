#include "libconsistency/spec/attributes.hpp"

#include <fmt/core.h>

namespace consistency::spec {
namespace {

/// Keeps sums and products of attributes with sizes far from overflow.
constexpr Index max_integer = Index{1} << 20;

Index read_integer(const Json& value, const Attribute& attribute, Sizes& sizes) {
  return sizes.integer(value, static_cast<Index>(attribute.minimum.value_or(-max_integer)),
                       static_cast<Index>(attribute.maximum.value_or(max_integer)));
}

Pair read_pair(const Json& value, const Attribute& attribute, Sizes& sizes) {
  if (!value.is(Json::Kind::list))
    return {read_integer(value, attribute, sizes), read_integer(value, attribute, sizes)};
  if (value.items.empty() || value.items.size() > 2) {
    value.expected("one whole number, or two as [down, across]");
  }
  return {read_integer(value.items.front(), attribute, sizes),
          read_integer(value.items.back(), attribute, sizes)};
}

Shape read_list(const Json& value, const Attribute& attribute, Sizes& sizes) {
  if (!value.is(Json::Kind::list)) return {read_integer(value, attribute, sizes)};
  if (value.items.size() > limits::rank)
    value.expected(fmt::format("at most {} axes", limits::rank));
  Shape list;
  for (const Json& item : value.items) list.push_back(read_integer(item, attribute, sizes));
  return list;
}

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

AttributeValue read_attribute(const Json& value, const Attribute& attribute, Sizes& sizes) {
  switch (attribute.kind) {
    case AttributeKind::flag: return value.as_flag();
    case AttributeKind::integer: return read_integer(value, attribute, sizes);
    case AttributeKind::pair: return read_pair(value, attribute, sizes);
    case AttributeKind::list: return read_list(value, attribute, sizes);
    case AttributeKind::real_pair: return read_real_pair(value, attribute);
    case AttributeKind::real: return read_real(value, attribute);
    default: return value.as_choice(attribute.choices, attribute.name);
  }
}

Attributes read_attributes(const Json& owner, const Operator& op, Sizes& sizes) {
  const Json* const given = owner.find("attrs");
  if (given != nullptr) given->allow_only(names_of(op.attributes), op.name + " attribute");

  Attributes attributes;
  for (const Attribute& attribute : op.attributes) {
    const Json* const value = given == nullptr ? nullptr : given->find(attribute.name);
    if (value == nullptr && attribute.required) {
      (given != nullptr ? *given : *owner.find("op"))
          .fail(fmt::format(R"({} needs the attribute "{}" ({}). Add it to "attrs".)", op.name,
                            attribute.name, attribute.help));
    }
    attributes.set(attribute.name, value == nullptr ? attribute.fallback
                                                    : read_attribute(*value, attribute, sizes));
  }
  return attributes;
}

}  // namespace consistency::spec
