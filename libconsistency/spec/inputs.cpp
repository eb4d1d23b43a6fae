#include "libconsistency/spec/inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "libconsistency/io/json_edits.hpp"
#include "libconsistency/spec/form.hpp"

namespace consistency::spec {
namespace {

const std::map<std::string, Names> parameters_of{{"normal", {"mean", "std"}},
                                                 {"uniform", {"low", "high"}},
                                                 {"integer", {"low", "high"}},
                                                 {"arange", {"start", "step"}},
                                                 {"constant", {"value"}},
                                                 {"boxes", {}},
                                                 {"boolean", {"p"}}};

double real_or(const Json& entry, std::string_view key, double fallback) {
  const Json* const value = entry.find(key);
  return value == nullptr ? fallback : value->as_real();
}

/// A parameter of another distribution is a mistake, not something to ignore.
void check_parameters(const Json& entry, const std::string& dist) {
  Names allowed = parameters_of.at(dist);
  allowed.insert(allowed.end(), {"shape", "dist", "values", "file"});
  for (const Json& member : entry.members()) {
    if (contains(allowed, member.key)) continue;
    Names owners;
    for (const auto& [name, parameters] : parameters_of) {
      if (contains(parameters, member.key)) owners.push_back(name);
    }
    if (owners.empty()) break;
    member.fail(fmt::format(
        R"("{}" does not apply to the {} distribution. Set "dist" to {}, or remove it.)",
        member.key, dist, listed(owners, "or")));
  }
  entry.allow_only(allowed);
}

Distribution read_distribution(const Json& entry, const std::string& dist) {
  if (dist == "normal") {
    const Normal normal{real_or(entry, "mean", 0), real_or(entry, "std", 1)};
    if (normal.deviation < 0) entry.find("std")->expected("at least 0");
    return normal;
  }
  if (dist == "uniform") {
    const Uniform uniform{real_or(entry, "low", 0), real_or(entry, "high", 1)};
    if (uniform.high < uniform.low || std::isinf(uniform.high - uniform.low)) {
      entry.fail(fmt::format(
          R"(cannot draw from {} to {}. Make "high" at least "low", and their distance finite.)",
          uniform.low, uniform.high));
    }
    return uniform;
  }
  if (dist == "integer") {
    const Index low = entry.find("low") == nullptr ? 0 : entry.find("low")->as_integer();
    return Integer{
        low, entry.require("high", "Give the first number that is not drawn.").as_integer(low + 1)};
  }
  if (dist == "boolean") {
    const Boolean boolean{real_or(entry, "p", 0.5)};
    if (boolean.chance < 0 || boolean.chance > 1) entry.find("p")->expected("a chance from 0 to 1");
    return boolean;
  }
  if (dist == "arange") return Arange{real_or(entry, "start", 0), real_or(entry, "step", 1)};
  if (dist == "constant")
    return Constant{entry.require("value", "Give every element's value.").as_element()};
  return Boxes{};
}

void flatten(const Json& values, std::span<const Index> shape, bool is_boolean,
             std::vector<double>& flat) {
  if (shape.empty())
    return flat.push_back(is_boolean ? static_cast<double>(values.as_flag()) : values.as_element());
  if (!values.is(Json::Kind::list) || std::ssize(values.items) != shape.front()) {
    values.expected(fmt::format("a list of {}, like the first at this depth", shape.front()));
  }
  for (const Json& item : values.items) flatten(item, shape.subspan(1), is_boolean, flat);
}

Input read_values(const Json& entry, const Json& values) {
  entry.allow_only({"values", "shape"}, R"(key beside "values":)");
  Shape shape;
  const Json* level = &values;
  for (; level->is(Json::Kind::list); level = level->items.data()) {
    shape.push_back(std::ssize(level->items));
    if (level->items.empty()) break;
  }
  if (shape.size() > limits::rank)
    values.fail(fmt::format("this nests deeper than {} axes.", limits::rank));
  const bool is_boolean = level->is(Json::Kind::flag);
  std::vector<double> flat;
  flatten(values, shape, is_boolean, flat);
  if (const Json* const stated = entry.find("shape")) {
    if (element_count(stated->as_shape()) != std::ssize(flat)) {
      stated->fail(fmt::format(
          "{} has {} elements, but there are {} values. Remove the shape to get {}.",
          stated->text(), element_count(stated->as_shape()), flat.size(), shape_text(shape)));
    }
    shape = stated->as_shape();
  }
  return {ShapeFormula::of(shape),
          Given{share(Tensor(is_boolean ? DType::boolean : DType::f64, shape, flat))}};
}

Input read_from_file(const Json& entry, const Json& path, Files& files) {
  entry.allow_only({"file", "tensor", "shape"}, R"(key beside "file":)");
  const Json* const tensor = entry.find("tensor");
  const Json* const shape = entry.find("shape");
  const std::string& name = tensor != nullptr ? tensor->as_text() : entry.key;
  const SharedTensor values =
      shape != nullptr ? files.read(path, name, shape->as_shape()) : files.read(path, name);
  return {ShapeFormula::of(values->shape()), Given{values}};
}

/// The given values, repeated or cut along each axis.
Input tiled(const Input& input, const Json& target, Files& files) {
  const auto* const given = input.distribution ? std::get_if<Given>(&*input.distribution) : nullptr;
  if (given == nullptr) target.fail(R"(this needs the "file" or the "values" to repeat.)");
  const Tensor& tile = *given->tensor;
  const Shape shape = target.as_shape();
  if (shape.size() != tile.shape().size() || tile.size() == 0 || tile.dtype() == DType::raw)
    target.fail(fmt::format("values of shape {} and dtype {} cannot be repeated to this shape.",
                            shape_text(tile.shape()), name_of(tile.dtype())));
  files.count_copy(target,
                   static_cast<std::uint64_t>(element_count(shape)) * size_of(tile.dtype()));
  Tensor whole(tile.dtype(), shape);
  for (Index i = 0; i < whole.size(); ++i) {
    Index from = 0;
    for (Index axis = std::ssize(shape), rest = i, stride = 1; axis-- > 0; rest /= shape[axis]) {
      from += rest % shape[axis] % tile.shape()[axis] * stride;
      stride *= tile.shape()[axis];
    }
    whole.set(i, tile.at(from));
  }
  return {ShapeFormula::of(shape), Given{share(std::move(whole))}};
}

}  // namespace

bool Input::is_boolean() const {
  if (!distribution) return false;
  const auto* const given = std::get_if<Given>(&*distribution);
  return given != nullptr ? given->tensor->dtype() == DType::boolean
                          : std::holds_alternative<Boolean>(*distribution);
}

Layout read_layout(const Json& entry) {
  const Json* const name = entry.option("layout");
  return name != nullptr ? named_by<Layout>(*name, layout_names, "layout") : Layout::contiguous;
}

std::optional<Special> read_special(const Json& entry) {
  const Json* const name = entry.option("special");
  if (name == nullptr) return {};
  return named_by<Special>(*name, special_names, "special");
}

Input read_input(const Json& entry, Files& files, SizeReader& sizes) {
  if (entry.is(Json::Kind::list)) return {sizes.shape(entry), {}};
  if (!entry.is(Json::Kind::object)) {
    entry.expected(R"(a shape such as [2, 3], or an object with "shape", "values" or "file")");
  }
  if (Json rest = without(entry, {"layout", "special"}); rest.items.size() < entry.items.size())
    return read_input(rest, files, sizes);
  if (const Json* const dist = entry.find("dist"); dist != nullptr && dist->literal == "like") {
    if (entry.find("values") == nullptr && entry.find("file") == nullptr)
      dist->fail(R"(this needs the "file" or the "values" to draw like.)");
    Input input = read_input(without(entry, {"dist"}), files, sizes);
    if (input.is_boolean()) dist->fail("a mask stays as it is. Remove this.");
    const SharedTensor& values = std::get<Given>(input.distribution.value()).tensor;
    if (values->dtype() == DType::raw) dist->fail("codes stay as they are. Remove this.");
    input.distribution = Like(values);
    return input;
  }
  if (const Json* const shape = entry.find("tile_to"))
    return tiled(read_input(without(entry, {"tile_to"}), files, sizes), *shape, files);
  if (const Json* const values = entry.find("values")) return read_values(entry, *values);
  if (const Json* const path = entry.find("file")) return read_from_file(entry, *path, files);

  Names dists;
  for (const auto& [name, parameters] : parameters_of) dists.push_back(name);
  const Json* const chosen = entry.find("dist");
  const std::string dist = chosen != nullptr ? chosen->as_choice(dists, "distribution") : "normal";
  check_parameters(entry, dist);
  const ShapeFormula shape =
      sizes.shape(entry.require("shape", R"(Give one, or "values", or a "file".)"));
  if (chosen == nullptr && entry.find("mean") == nullptr && entry.find("std") == nullptr)
    return {shape, {}};
  return {shape, read_distribution(entry, dist)};
}

}  // namespace consistency::spec
