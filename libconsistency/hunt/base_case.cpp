#include "libconsistency/hunt/base_case.hpp"

#include <cmath>

#include "libconsistency/backend/binding.hpp"
#include "libconsistency/replay/draft.hpp"
#include "libconsistency/spec/form.hpp"
#include "libconsistency/spec/paths.hpp"
#include "libconsistency/spec/read.hpp"

namespace consistency::hunt {
namespace {

Json resizable_source(const Spec& spec) {
  Json root = without(replay::settled_source(spec), {"requires"});
  if (const Json* const head = root.find("head_grad"); head != nullptr && !head->items.empty())
    remove_key(root, "head_grad");
  replay::make_paths_absolute(root, "");
  std::erase_if(root.find("inputs")->items,
                [](const Json& input) { return input.is(Json::Kind::null); });
  for (Json& input : root.find("inputs")->items) {
    const TensorInfo& tensor =
        *std::ranges::find(spec.program.tensors, input.key, &TensorInfo::name);
    if (input.is(Json::Kind::list)) input.become(json_object());
    spec::rewrite_paths(
        input, [&](const std::filesystem::path& path) { return absolute(spec.folder / path); });
    if (input.find("file") == nullptr && input.find("values") == nullptr) {
      input.set("shape", json_list(tensor.shape));
    } else if (!tensor.dtype || !is_nibble(*tensor.dtype)) {
      input.set("tile_to", json_list(tensor.shape));
    }
  }
  return root;
}

/// Buffers usually start as NaN or 0, which a maximum or a counter would not show.
void soil_buffers(Json& context, const Binding& binding) {
  for (const Binding::Workspace& workspace : binding.buffers) {
    if (workspace.fill || contains(binding.contract.zeroed, workspace.name)) continue;
    Json& buffer = *context.find("buffers")->find(workspace.name);
    if (buffer.is(Json::Kind::list)) {
      Json shape = buffer;
      buffer.become(json_object());
      buffer.set("shape", std::move(shape));
    }
    buffer.set("fill", Json::of_number(can_compute_in(workspace.dtype) ? 1000 : 1, buffer.place));
  }
}

}  // namespace

BaseCase::BaseCase(Spec spec, const Catalogue& catalogue)
    : spec_(std::move(spec)), catalogue_(catalogue), root_(resizable_source(spec_)) {
  // Bytes that only their operator decodes cannot be tiled either.
  if (!read(root_)) {
    for (Json& input : root_.find("inputs")->items) remove_key(input, "tile_to");
  }
  dimensions_ = find_dimensions(root_, spec_, [this](const Json& root) { return read(root); });
}

std::optional<Spec> BaseCase::read(const Json& root) const {
  return read_variant(root, spec_, catalogue_);
}

Trial BaseCase::as_written(Seed seed) const {
  Trial trial{{}, seed};
  for (const Dimension& dimension : dimensions()) trial.sizes.push_back(dimension.size());
  return trial;
}

Json BaseCase::resized(const Trial& trial) const {
  Json root = root_;
  for (std::size_t d = 0; d < dimensions().size(); ++d)
    dimensions()[d].resize(root, trial.sizes[d]);
  return root;
}

Json BaseCase::source_of(const Trial& trial) const {
  Json root = resized(trial);
  const Changes& changes = trial.changes;
  const auto entry_of = [&](const std::string& tensor) -> Json& {
    Json* const input = root.find("inputs")->find(tensor);
    return input != nullptr ? *input : object_at(object_at(root, "gradients"), tensor);
  };
  const auto word = [&](const Names& names, auto value) {
    return Json::of_text(names.at(static_cast<std::size_t>(value)), root.place);
  };
  for (const auto& [tensor, layout] : changes.layouts)
    entry_of(tensor).set("layout", word(spec::layout_names, layout));
  for (const auto& [tensor, special] : changes.specials)
    entry_of(tensor).set("special", word(special_names, special));
  // Libraries do not agree on the gradient at a NaN or an infinity.
  if (std::ranges::any_of(changes.specials,
                          [](const auto& one) { return !is_finite(one.second); })) {
    root.set("grad_req", Json::of_text("null", root.place));
    remove_key(root, "gradients");
  }
  if (changes.has_edges) root.set("edges", Json::of_flag(true, root.place));
  for (std::size_t c = 0; changes.has_dirty_buffers && c < spec_.contexts.size(); ++c) {
    if (const auto& binding = spec_.contexts[c].binding)
      soil_buffers(root.find("contexts")->items[c], *binding);
  }
  replay::shorten_bare_shapes(root);
  root.set("seed", parse_json(std::to_string(trial.seed), "--seed"));
  return root;
}

std::optional<Spec> BaseCase::realise(const Trial& trial) const {
  const Json root = resized(trial);
  for (const Json& input : root.find("inputs")->items) {
    const Json* const shape = shape_in(input);
    for (std::size_t axis = 0; shape != nullptr && axis < shape->items.size(); ++axis) {
      if (!spec_.requirements.allows(input.key, axis, shape->items[axis].as_integer())) return {};
    }
  }
  return read(source_of(trial));
}

bool BaseCase::takes(std::size_t dimension, Index size) const {
  constexpr double worth_reading = 1 << 20;
  if (elements_of(as_written(0).with_size(dimension, size)) >
      std::max(elements_of(as_written(0)), worth_reading))
    return true;
  const auto [known, is_new] = taken_.try_emplace({dimension, size});
  if (is_new) known->second = realise(as_written(0).with_size(dimension, size)).has_value();
  return known->second;
}

double BaseCase::elements_of(const Trial& trial) const {
  double most = 0;
  const Json root = resized(trial);
  for (const Json& input : root.find("inputs")->items) {
    const Json* const shape = shape_in(input);
    double elements = 1;
    for (std::size_t axis = 0; shape != nullptr && axis < shape->items.size(); ++axis)
      elements *= shape->items[axis].number;
    most = std::max(most, elements);
  }
  return most;
}

std::string BaseCase::shapes_text(const Trial& trial) const {
  Names shapes;
  const Json root = resized(trial);
  for (const Json& input : root.find("inputs")->items) {
    if (const Json* const shape = shape_in(input))
      shapes.push_back(input.key + " " + shape->text());
  }
  return listed_briefly(shapes);
}

double work_of(const Spec& spec) {
  const Program& program = spec.contexts.front().definition_of(spec.program);
  const auto elements = [&](TensorId id) {
    return id == no_tensor ? 0 : static_cast<double>(element_count(program.tensors[id].shape));
  };
  double most = 0;
  for (const Node& node : program.nodes) {
    double work = node.op->scratch_elements != nullptr ? node.op->scratch_elements(node) / 8 : 0;
    for (const TensorId id : node.inputs) work += elements(id);
    for (const TensorId id : node.results) work += elements(id);
    if (const std::vector<int>& factors = node.op->factors; factors.size() > 1) {
      // For matrices, this root is the count of products. Attention has a row of scores for each
      // query.
      const TensorId second = node.inputs[factors[1]];
      const double result = elements(node.results.front());
      const Shape& shape = program.tensors[second].shape;
      work += factors.size() == 2
                  ? std::sqrt(elements(node.inputs[factors[0]]) * elements(second) * result) / 8
                  : result * static_cast<double>(shape[shape.size() - 2]);
    }
    most = std::max(most, work);
  }
  return most;
}

}  // namespace consistency::hunt
