#include "libconsistency/graph/attributes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace consistency {

std::string attribute_text(const AttributeValue& value) {
  return std::visit(
      []<class T>(const T& held) -> std::string {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return "null";
        } else if constexpr (std::is_same_v<T, Pair>) {
          return held.h == held.w ? std::to_string(held.h)
                                  : fmt::format("[{}, {}]", held.h, held.w);
        } else if constexpr (std::is_same_v<T, Shape> || std::is_same_v<T, RealPair>) {
          return fmt::format("[{}]", fmt::join(held, ", "));
        } else {
          return fmt::format("{}", held);
        }
      },
      value);
}

Attribute Attribute::flag(std::string name, std::optional<bool> fallback, std::string help) {
  Attribute attribute{std::move(name), AttributeKind::flag, std::move(help)};
  if (fallback) attribute.fallback = *fallback;
  return attribute;
}

Attribute Attribute::integer(std::string name, std::optional<Index> fallback, std::string help) {
  Attribute attribute{std::move(name), AttributeKind::integer, std::move(help)};
  if (fallback) attribute.fallback = *fallback;
  return attribute;
}

Attribute Attribute::pair(std::string name, std::optional<Index> fallback, std::string help) {
  Attribute attribute{std::move(name), AttributeKind::pair, std::move(help)};
  if (fallback) attribute.fallback = Pair{*fallback, *fallback};
  return attribute;
}

Attribute Attribute::real(std::string name, std::optional<double> fallback, std::string help) {
  Attribute attribute{std::move(name), AttributeKind::real, std::move(help)};
  if (fallback) attribute.fallback = *fallback;
  return attribute;
}

Attribute Attribute::list(std::string name, std::string help) {
  return {std::move(name), AttributeKind::list, std::move(help)};
}

Attribute Attribute::real_pair(std::string name, RealPair fallback, std::string help) {
  return {std::move(name), AttributeKind::real_pair, std::move(help), fallback};
}

Attribute Attribute::choice(std::string name, Names choices, std::string help) {
  Attribute attribute{std::move(name), AttributeKind::choice, std::move(help), choices.front()};
  attribute.choices = std::move(choices);
  return attribute;
}

Attribute Attribute::needed() && {
  required = true;
  return std::move(*this);
}

Attribute Attribute::at_least(double least) && {
  minimum = least;
  return std::move(*this);
}

Attribute Attribute::at_most(double most) && {
  maximum = most;
  return std::move(*this);
}

}  // namespace consistency
