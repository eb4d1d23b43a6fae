#include "libconsistency/replay/draft.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "libconsistency/spec/paths.hpp"

namespace consistency::replay {
namespace {

/// Puts the numbers that a seed drew in the place of named sizes and ranges.
void settle_attributes(Json& entry, const Node& node) {
  Json* const stated = entry.find("attrs");
  if (stated == nullptr) return;
  for (Json& attribute : stated->items) {
    const bool is_list = attribute.is(Json::Kind::list);
    const AttributeValue& value = node.attributes.all().at(attribute.key);
    Shape numbers;
    if (const auto* const one = std::get_if<Index>(&value)) numbers = {*one};
    if (const auto* const pair = std::get_if<Pair>(&value)) numbers = {pair->h, pair->w};
    if (const auto* const list = std::get_if<Shape>(&value)) numbers = *list;
    if (numbers.empty() || attribute.is(Json::Kind::null)) continue;
    attribute.become(is_list ? json_list(numbers) : json_list(numbers).items.front());
  }
}

void settle_sizes(Json& root, const Program& program) {
  for (const Node& node : program.nodes) settle_attributes(node_of(root, node.position), node);
  if (Json* const outputs = program.custom ? root.find("outputs") : nullptr) {
    for (std::size_t i = 0; i < outputs->items.size(); ++i)
      outputs->items[i].become(json_list(program.tensors[program.outputs[i]].shape));
  }
}

/// An input's entry without its values: only the shape, the layout and the dtype.
Json bare_entry(const Json& entry, const TensorInfo& tensor) {
  Json bare = json_object();
  bare.set("shape", json_list(tensor.shape));
  if (tensor.dtype == DType::boolean) bare.set("dist", Json::of_text("boolean"));
  for (const char* const key : {"layout", "dtype"}) {
    if (const Json* const kept = entry.option(key)) bare.set(key, *kept);
  }
  // The context that states it may be left out later.
  if (tensor.dtype && is_fixed_type(*tensor.dtype) && tensor.dtype != DType::i64 &&
      tensor.dtype != DType::boolean)
    bare.set("dtype", Json::of_text(std::string(name_of(*tensor.dtype))));
  return bare;
}

/// A line for each key, and for each input, node and long context.
std::string laid_out(const Json& root) {
  Names lines;
  for (const Json& member : root.items) {
    std::string value = member.text();
    if (value.size() > 80 && !member.items.empty()) {
      Names parts;
      for (const Json& item : member.items)
        parts.push_back(member.is(Json::Kind::list)
                            ? item.text()
                            : Json::of_text(item.key).text() + ": " + item.text());
      value =
          fmt::format("{}\n    {}\n  {}", value.front(), fmt::join(parts, ",\n    "), value.back());
    }
    lines.push_back(fmt::format("  \"{}\": {}", member.key, value));
  }
  return fmt::format("{{\n{}\n}}\n", fmt::join(lines, ",\n"));
}

}  // namespace

Json& node_of(Json& root, std::size_t position) {
  Json* const graph = root.find("graph");
  return graph != nullptr ? graph->items[position] : root;
}

void make_paths_absolute(Json& root, const std::filesystem::path& folder) {
  const auto make_absolute = [&](const std::filesystem::path& path) {
    return absolute(folder / path).lexically_normal();
  };
  for (Json& context : root.find("contexts")->items) spec::rewrite_paths(context, make_absolute);
  if (Json* const reference = root.find("reference"))
    spec::rewrite_paths(*reference, make_absolute);
}

void shorten_bare_shapes(Json& root) {
  for (Json& input : root.find("inputs")->items) {
    if (input.items.size() == 1 && input.option("shape") != nullptr)
      input.become(Json(*input.find("shape")));
  }
}

Json settled_source(const Spec& spec) {
  Json root = without(*spec.source, {"$schema", "sizes", "rng", "gradients"});
  settle_sizes(root, spec.program);
  if (!spec.folder.empty()) make_paths_absolute(root, spec.folder);
  for (const TensorId id : spec.program.head_grads) {
    const TensorInfo& head = spec.program.tensors[id];
    if (head.layout == Layout::contiguous) continue;
    object_at(object_at(root, "gradients"), head.name)
        .set("layout", *spec.source->find("gradients")->find(head.name)->find("layout"));
  }
  return root;
}

Draft Draft::of(const Spec& spec, const Failure& failure) {
  if (spec.draws_sizes()) return of(spec.resized(failure.seed), failure);
  Draft draft{without(settled_source(spec), {"edges", "expected_failure"}), {}};
  Json& root = draft.root;
  if (!spec.program.head_grads.empty()) remove_key(root, "head_grad");
  root.set("seed", parse_json(std::to_string(failure.seed), "--seed"));

  Json inputs = json_object();
  for (const TensorId id : spec.program.inputs) {
    const TensorInfo& tensor = spec.program.tensors[id];
    if (tensor.literal) continue;
    const Json& entry = *root.find("inputs")->find(tensor.name);
    inputs.set(tensor.name, bare_entry(entry, tensor));
    const bool is_stated = spec.program.custom || entry.option("indices") != nullptr;
    if (is_stated && tensor.dtype == DType::i64)
      inputs.items.back().set("indices", Json::of_flag(true));
  }
  root.set("inputs", std::move(inputs));
  draft.take_values(spec, failure.evidence->sources);
  return draft;
}

void Draft::set_shape(const std::string& input, const Shape& shape) {
  root.find("inputs")->find(input)->set("shape", json_list(shape));
}

Spec Draft::with_values(Spec spec) const {
  for (Draw& draw : spec.draws) {
    const TensorInfo& tensor = spec.program.tensors[draw.tensor];
    const auto given = values.find(tensor.name);
    if (!tensor.literal && given != values.end() && given->second->shape() == tensor.shape)
      draw.distribution = Given{given->second};
  }
  return spec;
}

void Draft::take_values(const Spec& spec, const Tensors& tensors) {
  values.clear();
  for (const Draw& draw : spec.draws) {
    const TensorInfo& tensor = spec.program.tensors[draw.tensor];
    if (!tensor.literal)
      values[tensor.name] =
          stored_as(tensors[draw.tensor], tensor.dtype.value_or(tensors[draw.tensor]->dtype()));
  }
}

std::string Draft::text(
    const std::function<Json(const std::string&, const Tensor&)>& entry_for) const {
  Json written = root;
  for (const auto& [name, tensor] : values) {
    Json entry = entry_for(name, *tensor);
    Json* input = written.find("inputs")->find(name);
    if (input == nullptr) input = &object_at(object_at(written, "gradients"), name);
    for (const char* const key : {"layout", "indices", "dtype"}) {
      if (const Json* const kept = input->find(key)) entry.set(key, *kept);
    }
    input->become(std::move(entry));
  }
  shorten_bare_shapes(written);
  return laid_out(written);
}

}  // namespace consistency::replay
