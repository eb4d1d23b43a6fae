#include "libconsistency/spec/matrix.hpp"

#include <fmt/format.h>

#include <charconv>

namespace consistency::spec {
namespace {

constexpr Index max_cells = 100'000;

/// The first step of a dotted path. Names may hold dots, so an existing member wins.
std::string first_step(const Json& parent, const std::string& path) {
  for (const Json& member : parent.items) {
    if (path == member.key || (!member.key.empty() && path.starts_with(member.key + ".")))
      return member.key;
  }
  return path.substr(0, path.find('.'));
}

Json& child(Json& parent, const std::string& step, const Json& axis) {
  if (parent.is(Json::Kind::object)) {
    for (Json& member : parent.items) {
      if (member.key == step && !member.is(Json::Kind::null)) return member;
    }
    return parent.set(step, {.kind = Json::Kind::object, .place = axis.place});
  }
  std::size_t index = parent.items.size();
  const char* const end = step.data() + step.size();
  if (std::from_chars(step.data(), end, index).ptr != end || index >= parent.items.size()) {
    axis.fail(fmt::format(
        "{} is {}, which has no \"{}\". Name an object's key, or a list's place from 0.",
        parent.place.path, parent.text().substr(0, 60), step));
  }
  return parent.items[index];
}

void assign(Json& parent, const std::string& path, const Json& axis, const Json& value) {
  const std::string step = first_step(parent, path);
  Json& target = child(parent, step, axis);
  if (step.size() < path.size()) return assign(target, path.substr(step.size() + 1), axis, value);
  std::string key = std::move(target.key);
  target = value;
  target.key = std::move(key);
}

}  // namespace

void for_each_cell(const Json& root, const std::function<void(Json, const std::string&)>& visit) {
  const Json* const matrix = root.find("matrix");
  if (matrix == nullptr) return visit(root, "");

  Shape lengths;
  for (const Json& axis : matrix->members()) {
    if (axis.as_list().empty())
      axis.fail("an empty list leaves no case to run. Give at least one value.");
    if (first_step(root, axis.key) == "matrix")
      axis.fail("a matrix cannot change itself. Remove this key.");
    lengths.push_back(std::ssize(axis.items));
  }
  if (element_count(lengths) > max_cells) {
    matrix->fail(fmt::format("this makes more than {} cases. Shorten the lists, or split the spec.",
                             max_cells));
  }

  for (Index cell = 0; cell < element_count(lengths); ++cell) {
    Json spec = root;
    Names settings;
    const Shape choice = unravel(cell, lengths);
    for (std::size_t i = 0; i < choice.size(); ++i) {
      const Json& axis = matrix->items[i];
      assign(spec, axis.key, axis, axis.items[choice[i]]);
      settings.push_back(axis.key + "=" + axis.items[choice[i]].text());
    }
    visit(std::move(spec), fmt::format("{}", fmt::join(settings, ", ")));
  }
}

}  // namespace consistency::spec
