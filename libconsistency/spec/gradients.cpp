#include "libconsistency/spec/gradients.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "libconsistency/graph/backward.hpp"
#include "libconsistency/io/json_edits.hpp"
#include "libconsistency/spec/inputs.hpp"

namespace consistency::spec {
namespace {

GradReq read_request(const Json& value) {
  if (value.is(Json::Kind::null)) value.expected(R"("write", "add" or "null", in quotes)");
  const std::string request = value.as_choice({"write", "add", "null"}, "grad_req");
  return request == "write" ? GradReq::write : request == "add" ? GradReq::add : GradReq::null;
}

std::map<TensorId, GradReq> read_requests(const Json& root, const Program& program) {
  // A bare null could mean the default or "null", and those are opposites.
  const auto found = std::ranges::find(root.items, "grad_req", &Json::key);
  const Json* const given = found == root.items.end() ? nullptr : &*found;
  const bool per_input = given != nullptr && given->is(Json::Kind::object);
  const GradReq common = given == nullptr || per_input ? GradReq::write : read_request(*given);

  std::map<TensorId, GradReq> requests;
  for (const TensorId id : differentiable_inputs(program)) requests[id] = common;
  if (!per_input) return requests;

  Names names;
  for (const TensorId id : program.inputs) names.push_back(program.tensors[id].name);
  given->allow_only(names, "input");
  for (const Json& entry : given->items) {
    const TensorId id = program.inputs[std::ranges::find(names, entry.key) - names.begin()];
    const GradReq request = read_request(entry);
    if (requests.contains(id)) {
      requests[id] = request;
    } else if (request != GradReq::null) {
      entry.fail(
          fmt::format(R"({} has no gradient. Remove this, or set it to "null".)", entry.key));
    }
  }
  return requests;
}

void require_stated_shape(const GradientPlan::StatedShape& stated, Sizes& sizes,
                          const Program& program) {
  const Shape shape = sizes.shape(stated.shape);
  for (const TensorId id : program.sources()) {
    const TensorInfo& tensor = program.tensors[id];
    if (tensor.name != stated.tensor || tensor.shape == shape) continue;
    stated.place.fail(fmt::format("this has shape {}, but it must be {}.", shape_text(shape),
                                  shape_text(tensor.shape)));
  }
}

void settle_gradients(const GradientPlan& plan, Sizes& sizes, Program& program) {
  for (const auto& stated : plan.stated_shapes) require_stated_shape(stated, sizes, program);
  for (const TensorId id : program.head_grads) {
    TensorInfo& head = program.tensors[id];
    if (plan.layouts.contains(head.name)) head.layout = plan.layouts.at(head.name);
  }
}

void read_values(const Json& gradients, Files& files, SizeReader& formulas, GradientPlan& plan,
                 Spec& spec) {
  const std::span draws = std::span(spec.draws).subspan(spec.program.inputs.size());
  Names names;
  for (const Draw& draw : draws) names.push_back(spec.program.tensors[draw.tensor].name);
  gradients.allow_only(names, "drawn gradient");
  for (const Json& entry : gradients.items) {
    Draw& draw = draws[std::ranges::find(names, entry.key) - names.begin()];
    plan.layouts[entry.key] = read_layout(entry);
    if (plan.layouts[entry.key] != Layout::contiguous && entry.key.ends_with(".initial"))
      entry.find("layout")->fail("a kernel writes this tensor, so it is contiguous. Remove this.");
    draw.special = read_special(entry);
    if (entry.is(Json::Kind::object) && without(entry, {"layout", "special"}).items.empty())
      continue;
    if (!std::holds_alternative<Normal>(draw.distribution))
      entry.fail(R"("head_grad" gives this already. Keep one of the two.)");
    const Input input = read_input(entry, files, formulas);
    plan.stated_shapes.push_back({entry.key, input.shape, entry.place});
    draw.distribution = input.distribution.value_or(Normal{});
    draw.place = entry.place;
    if (input.is_boolean() || std::holds_alternative<Boxes>(draw.distribution))
      entry.expected("real numbers");
  }
}

}  // namespace

GradientPlan read_gradients(const Json& root, Files& files, SizeReader& formulas, Sizes& sizes,
                            Spec& spec) {
  const Json* const head = root.find("head_grad");
  const Json* file = nullptr;
  std::string kind = "random";
  if (head != nullptr && head->is(Json::Kind::object)) {
    head->allow_only({"file"});
    file = &head->require("file", "Name a tensor file that holds output.grad.");
  } else if (head != nullptr) {
    kind = head->as_choice({"random", "output", "ones"}, "head_grad");
  }

  Program& program = spec.program;
  GradientPlan plan{read_requests(root, program), kind == "output"};
  add_backward(program, plan.requests, plan.outputs_are_head_grads);
  if (file != nullptr && program.head_grads.size() > 1 && files.names(*file) == Names{""}) {
    file->fail(
        "a .npy file holds one tensor, and there are several outputs. Use .npz or .safetensors.");
  }
  for (const TensorId id : program.head_grads) {
    Distribution distribution = kind == "ones" ? Distribution(Constant{1}) : Normal{};
    if (file != nullptr)
      distribution = Given{files.read(*file, program.tensors[id].name, program.tensors[id].shape)};
    spec.draws.push_back({id, distribution, (head != nullptr ? *head : root).place});
  }
  for (const TensorId id : program.initial_grads)
    spec.draws.push_back({id, Normal{}, root.find("grad_req")->place});
  if (const Json* const gradients = root.find("gradients"))
    read_values(*gradients, files, formulas, plan, spec);
  settle_gradients(plan, sizes, program);
  return plan;
}

void add_gradients(const GradientPlan& plan, Sizes& sizes, Program& program) {
  add_backward(program, plan.requests, plan.outputs_are_head_grads);
  settle_gradients(plan, sizes, program);
}

}  // namespace consistency::spec
