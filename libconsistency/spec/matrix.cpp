#include "libconsistency/spec/matrix.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "libconsistency/io/json_edits.hpp"
#include "libconsistency/io/memory_limit.hpp"
#include "libconsistency/spec/written_values.hpp"

namespace consistency::spec {
namespace {

/// The index of the member called `name`. Letter case matters only where several would match.
std::optional<std::size_t> member_called(const Json& object, std::string_view name,
                                         const Json& axis) {
  std::vector<std::size_t> alike;
  for (std::size_t i = 0; i < object.items.size(); ++i) {
    if (unpadded(object.items[i].key) == unpadded(name)) return i;
    if (folded(object.items[i].key) == folded(name)) alike.push_back(i);
  }
  if (alike.size() > 1) {
    axis.fail(fmt::format(R"("{}" may be "{}" or "{}". Spell it as one of them.)", name,
                          object.items[alike[0]].key, object.items[alike[1]].key));
  }
  return alike.empty() ? std::nullopt : std::optional(alike.front());
}

/// Removes the first key from a dotted path, and returns that member's index in `object`, adding it
/// if needed. A key may itself contain dots, so existing members are tried first.
std::size_t enter_object(Json& object, std::string_view& path, const Json& axis) {
  for (std::size_t end = path.find('.');; end = path.find('.', end + 1)) {
    if (const auto place = member_called(object, path.substr(0, end), axis)) {
      path.remove_prefix(std::min(end, path.size()));
      return *place;
    }
    if (end == std::string_view::npos) break;
  }
  const std::string name(path.substr(0, path.find('.')));
  path.remove_prefix(name.size());
  object.set(name, {.place = axis.place});
  return object.items.size() - 1;
}

std::size_t enter_list(Json& list, std::string_view& path, const Json& axis) {
  if (std::optional<Json> items = list_written_in(list)) list.become(std::move(*items));
  const std::string_view step = unpadded(path.substr(0, path.find('.')));
  path.remove_prefix(std::min(path.find('.'), path.size()));
  std::size_t place = list.items.size();
  const char* const end = step.data() + step.size();
  if (std::from_chars(step.data(), end, place).ptr != end || place >= list.items.size()) {
    axis.fail(fmt::format(
        "{} is {}, which has no \"{}\". Name an object's key, or a list's place from 0.",
        list.place.path, list.text().substr(0, 60), step));
  }
  return place;
}

void assign(Cell& cell, const Json& axis, const Json& value) {
  Cell::Setting setting{&axis, &value, {}};
  Json* target = &cell.spec;
  for (std::string_view path = axis.key;; path.remove_prefix(1)) {
    if (target->is(Json::Kind::null))
      target->become({.kind = Json::Kind::object, .place = axis.place});
    const bool is_object = target->is(Json::Kind::object);
    setting.route.push_back(is_object ? enter_object(*target, path, axis)
                                      : enter_list(*target, path, axis));
    target = &target->items[setting.route.back()];
    if (path.empty()) break;
  }
  for (const Cell::Setting& earlier : cell.settings) {
    if (std::ranges::mismatch(setting.route, earlier.route).in1 != setting.route.end()) continue;
    axis.fail(fmt::format("this would replace what \"{}\" sets. Keep one, or put this one first.",
                          earlier.axis->key));
  }
  target->become(value);
  cell.settings.push_back(std::move(setting));
}

/// The length of each list.
Shape checked_lengths(const Json& matrix, const Json& root) {
  Shape lengths;
  for (const Json& axis : matrix.members()) {
    if (axis.as_list().empty())
      axis.fail("an empty list leaves no case to run. Give at least one value.");
    if (folded(axis.key.substr(0, axis.key.find('.'))) == "matrix")
      axis.fail("a matrix cannot change itself. Remove this key.");
    if (axis.key.size() > 1000 || std::ranges::count(axis.key, '.') >= Index{limits::nesting})
      axis.fail("this path is too long to name anything in a spec.");
    lengths.push_back(std::ssize(axis.items));
  }
  if (lengths.size() > limits::members)
    matrix.fail(fmt::format("this has more than {} keys.", limits::members));
  const auto cases = static_cast<std::size_t>(element_count(lengths));
  if (cases > limits::cases) {
    matrix.fail(fmt::format("this makes more than {} cases. Shorten the lists, or split the spec.",
                            limits::cases));
  }
  if (cases * root.footprint() > limits::bytes_of_cases) {
    matrix.fail(
        fmt::format("{} cases of so long a spec would take more than {}. Shorten the lists, or "
                    "keep large tensors in a tensor file.",
                    cases, memory_text(limits::bytes_of_cases)));
  }
  return lengths;
}

/// Whether all of `value` still comes from `place`. The command line may have replaced it, or a
/// later key of the matrix may have changed a part.
bool is_from(const Json& value, const Place& place) {
  return value.place.path.starts_with(place.path) &&
         std::ranges::all_of(value.items, [&](const Json& item) { return is_from(item, place); });
}

std::string setting_text(const Json& spec, const Cell::Setting& setting) {
  Names steps;
  const Json* value = &spec;
  for (const std::size_t place : setting.route) {
    if (place >= value->items.size()) break;
    steps.push_back(value->is(Json::Kind::list) ? std::to_string(place) : value->items[place].key);
    value = &value->items[place];
  }
  const bool stands = is_from(*value, setting.value->place);
  return stands ? fmt::format("{}={}", fmt::join(steps, "."), value->text())
                : setting.axis->key + "=" + setting.value->text();
}

}  // namespace

std::string Cell::label() const {
  Names texts;
  for (const Setting& setting : settings) texts.push_back(setting_text(spec, setting));
  return fmt::format("{}", fmt::join(texts, ", "));
}

void for_each_cell(Json root, const std::function<void(Cell)>& visit) {
  const Json matrix =
      root.find("matrix") != nullptr ? *root.find("matrix") : Json{Json::Kind::object};
  remove_key(root, "matrix");
  const Shape lengths = checked_lengths(matrix, root);
  for (Index number = 0; number < element_count(lengths); ++number) {
    Cell cell{root};
    const Shape choice = unravel(number, lengths);
    for (std::size_t i = 0; i < choice.size(); ++i)
      assign(cell, matrix.items[i], matrix.items[i].items[choice[i]]);
    visit(std::move(cell));
  }
}

}  // namespace consistency::spec
