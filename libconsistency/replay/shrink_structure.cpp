#include <cmath>

#include "libconsistency/external/signature.hpp"
#include "libconsistency/replay/shrinker.hpp"

namespace consistency::replay {
namespace {

template <class Edit>
bool accept_edit(Shrinker& shrinker, Edit edit) {
  Draft candidate = shrinker.best();
  edit(candidate.root);
  return candidate.root.text() != shrinker.best().root.text() &&
         shrinker.accept(std::move(candidate));
}

/// Takes out the nodes and inputs that lead to no output, and whatever else names them.
void drop_unused(Json& root) {
  std::vector<Json>& nodes = root.find("graph")->items;
  std::set<std::string> used;
  for (const Json& output : root.find("outputs")->items) used.insert(output.literal);
  for (std::size_t i = nodes.size(); i-- > 0;) {
    const std::string& name = nodes[i].find("output")->literal;
    if (std::ranges::none_of(used, [&](const std::string& one) {
          return one == name || one.starts_with(name + ".");
        })) {
      nodes.erase(nodes.begin() + static_cast<Index>(i));
      continue;
    }
    for (const Json& operand : nodes[i].find("inputs")->items) used.insert(operand.literal);
  }
  for (Json* const named : {root.find("inputs"), root.find("grad_req")}) {
    if (named != nullptr)
      std::erase_if(named->items, [&](const Json& member) { return !used.contains(member.key); });
  }
}

/// The failing context's values for the tensor `name`. Null if the context does not expose it.
SharedTensor seen_by_failure(const Shrinker& shrinker, const std::string& name) {
  const Failure& failure = shrinker.failure();
  const Tensors& results = failure.evidence->results.at(failure.a_context);
  const std::vector<TensorInfo>& tensors = shrinker.spec().program.tensors;
  const std::size_t id = std::ranges::find(tensors, name, &TensorInfo::name) - tensors.begin();
  return id < results.size() ? results[id] : nullptr;
}

Json names_list(const Names& names) {
  Json list = json_list({});
  for (const std::string& name : names) list.items.push_back(Json::of_text(name, list.place));
  return list;
}

/// Tries making `name` the only output, with the gradient that it got in the failing run.
bool end_at(Shrinker& shrinker, const std::string& name) {
  Draft candidate = shrinker.best();
  candidate.root.set("outputs", names_list({name}));
  drop_unused(candidate.root);
  remove_key(candidate.root, "outputs");
  if (SharedTensor gradient = seen_by_failure(shrinker, name + ".grad")) {
    remove_key(candidate.root, "head_grad");
    candidate.values[name + ".grad"] = std::move(gradient);
  }
  return shrinker.accept(std::move(candidate));
}

/// Makes the result of a node an input, with the values that it had.
bool start_at(Shrinker& shrinker, std::size_t position, const std::string& name) {
  const Program& program = shrinker.spec().program;
  const auto tensor = std::ranges::find(program.tensors, name, &TensorInfo::name);
  Names outputs;
  for (const TensorId id : program.outputs) outputs.push_back(program.tensors[id].name);

  Draft candidate = shrinker.best();
  Json& root = candidate.root;
  const bool has_outputs = root.find("outputs") != nullptr;
  root.find("graph")->items.erase(root.find("graph")->items.begin() + static_cast<Index>(position));
  root.find("inputs")->set(name, json_object());
  candidate.set_shape(name, tensor->shape);
  if (SharedTensor values = seen_by_failure(shrinker, name))
    candidate.values[name] = std::move(values);
  root.set("outputs", names_list(outputs));
  drop_unused(root);
  if (!has_outputs) remove_key(root, "outputs");
  return shrinker.accept(std::move(candidate));
}

bool remove_input(Shrinker& shrinker, const std::string& name) {
  // A kernel would get null in its place, and the failure at hand could hide the crash.
  for (const Context& context : shrinker.spec().contexts) {
    if (context.binding && (external::mentions(context.binding->forward, name) ||
                            external::mentions(context.binding->backward, name)))
      return false;
  }
  return accept_edit(shrinker, [&](Json& root) {
    remove_key(*root.find("inputs"), name);
    if (Json* const requests = root.find("grad_req")) remove_key(*requests, name);
    Json* const graph = root.find("graph");
    for (std::size_t i = 0; graph != nullptr && i < graph->items.size(); ++i)
      std::erase_if(graph->items[i].find("inputs")->items,
                    [&](const Json& operand) { return operand.literal == name; });
  });
}

/// Whole numbers nearer to zero, the nearest first.
std::vector<Json> simpler_than(const Json& value) {
  std::vector<Json> simpler;
  if (value.is(Json::Kind::number) && value.number >= 1 &&
      value.number == std::floor(value.number)) {
    for (const double number : std::set{0.0, 1.0, std::floor(value.number / 2), value.number - 1}) {
      if (number < value.number && (number <= 1 || value.number < 1e6))
        simpler.push_back(Json::of_number(number, value.place));
    }
  }
  for (std::size_t i = 0; value.is(Json::Kind::list) && i < value.items.size(); ++i) {
    for (const Json& item : simpler_than(value.items[i]))
      simpler.emplace_back(value).items[i] = item;
  }
  return simpler;
}

bool shrink_attribute(Shrinker& shrinker, std::size_t position, const std::string& key) {
  Draft candidate = shrinker.best();
  Json& node = node_of(candidate.root, position);
  const Json value = *std::ranges::find(node.find("attrs")->items, key, &Json::key);
  remove_key(*node.find("attrs"), key);
  if (node.find("attrs")->items.empty()) remove_key(node, "attrs");
  if (accept_with_a_fit(shrinker, candidate)) return true;
  return std::ranges::any_of(simpler_than(value), [&](const Json& simpler) {
    candidate = shrinker.best();
    node_of(candidate.root, position).find("attrs")->set(key, simpler);
    return accept_with_a_fit(shrinker, candidate);
  });
}

}  // namespace

bool shrink_contexts(Shrinker& shrinker) {
  bool has_shrunk = false;
  for (std::size_t i = shrinker.spec().contexts.size(); i-- > 0;) {
    has_shrunk |= accept_edit(shrinker, [&](Json& root) {
      root.find("contexts")
          ->items.erase(root.find("contexts")->items.begin() + static_cast<Index>(i));
    });
  }
  return has_shrunk;
}

bool shrink_graph(Shrinker& shrinker) {
  const auto remove_some_nodes = [&] {
    const Json graph = *shrinker.best().root.find("graph");
    const std::size_t last = graph.items.size() - 1;
    const auto name = [&](std::size_t position) {
      return graph.items[position].find("output")->literal;
    };
    for (std::size_t i = 0; i < last; ++i) {
      if (end_at(shrinker, name(i)) || start_at(shrinker, last - 1 - i, name(last - 1 - i)))
        return true;
    }
    return false;
  };
  bool has_shrunk = false;
  while (shrinker.spec().program.is_graph && remove_some_nodes()) has_shrunk = true;
  return has_shrunk;
}

bool shrink_options(Shrinker& shrinker) {
  bool has_shrunk = accept_edit(shrinker, [](Json& root) { remove_key(root, "gradients"); });
  has_shrunk |= accept_edit(
      shrinker, [](Json& root) { root.set("grad_req", Json::of_text("null", root.place)); });
  if (!shrinker.spec().program.initial_grads.empty())
    has_shrunk |= accept_edit(shrinker, [](Json& root) { remove_key(root, "grad_req"); });
  has_shrunk |= accept_edit(shrinker, [](Json& root) { remove_key(root, "cast"); });
  for (const std::string& input : shrinker.best().root.find("inputs")->keys()) {
    has_shrunk |= remove_input(shrinker, input) || accept_edit(shrinker, [&](Json& root) {
                    remove_key(*root.find("inputs")->find(input), "layout");
                  });
  }
  return has_shrunk;
}

bool shrink_attributes(Shrinker& shrinker) {
  Json root = shrinker.best().root;
  bool has_shrunk = false;
  for (std::size_t position = 0;
       position < (root.find("graph") != nullptr ? root.find("graph")->items.size() : 1);
       ++position) {
    const Json* const attributes = node_of(root, position).find("attrs");
    for (const std::string& key : attributes == nullptr ? Names() : attributes->keys())
      has_shrunk |= shrink_attribute(shrinker, position, key);
  }
  return has_shrunk;
}

}  // namespace consistency::replay
