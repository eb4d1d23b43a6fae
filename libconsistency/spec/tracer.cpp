#include "libconsistency/spec/tracer.hpp"

#include <fmt/format.h>

#include "libconsistency/io/bytes.hpp"
#include "libconsistency/spec/sections.hpp"
#include "libconsistency/spec/stated_dtypes.hpp"

namespace consistency::spec {
namespace {

std::string backend_of(const Json& context) {
  const Json* const name = context.is(Json::Kind::object) ? context.find("backend") : &context;
  return name == nullptr ? "" : name->literal.substr(0, name->literal.find(':'));
}

/// The dtypes of the first context. They are needed before contexts can be read, so a mistake in
/// them is passed over here and reported there.
Precision first_precision(const Json& root) {
  Precision precision;
  const Json* const contexts = root.find("contexts");
  if (contexts == nullptr || contexts->items.empty()) return precision;
  const Json& first = contexts->items.front();
  const Json* const dtype = first.is(Json::Kind::object) ? first.find("dtype") : &first;
  if (dtype != nullptr)
    precision.dtype =
        parse_dtype(dtype->literal.substr(dtype->literal.find(':') + 1)).value_or(DType::f32);
  const Json* const dtypes = first.option("dtypes");
  for (std::size_t i = 0; dtypes != nullptr && i < dtypes->items.size(); ++i)
    precision.input_dtypes[dtypes->items[i].key] =
        parse_dtype(dtypes->items[i].literal).value_or(precision.dtype);
  return precision;
}

/// All that a trace depends on.
Json describe_inputs(const Program& call, const Precision& precision) {
  const std::vector<DType> dtypes = storage_dtypes(call, precision);
  Json inputs{.kind = Json::Kind::list};
  for (const TensorId id : call.inputs) {
    Json& input = inputs.items.emplace_back(Json{.kind = Json::Kind::object});
    input.set("name", Json::of_text(call.tensors[id].name));
    input.set("shape", parse_json(shape_text(call.tensors[id].shape), "a shape"));
    input.set("dtype", Json::of_text(std::string(name_of(dtypes[id]))));
  }
  return inputs;
}

std::string key_of(const Json& inputs) {
  std::string key;
  for (const Json& input : inputs.as_list()) {
    for (const char* const part : {"name", "shape", "dtype"}) key += input.require(part, "").text();
  }
  return key;
}

DType dtype_of_result(const Json& result) {
  return parse_dtype(result.require("dtype", "").as_text()).value_or(DType::f32);
}

/// A kernel may do what its reference does, however the two are compared.
std::shared_ptr<const Binding> fitted(Binding kernel, const Json& trace, bool states_results) {
  if (const Json* const overwritten = trace.find("overwrites")) {
    for (const Json& name : overwritten->as_list())
      add_once(kernel.contract.may_overwrite, name.as_text());
  }
  kernel.shapes_may_vary = !states_results && trace.find("shapes_may_vary") != nullptr;
  return std::make_shared<Binding>(std::move(kernel));
}

}  // namespace

std::shared_ptr<const Tracer> Tracer::of(const Spec& spec, const Catalogue& catalogue,
                                         Files& files) {
  const Json* const reference = spec.source->find("reference");
  if (reference == nullptr || !reference->is(Json::Kind::object)) return nullptr;
  const std::shared_ptr<Tracer> tracer(new Tracer(spec, catalogue.operators));
  if (const Json* const path = reference->find("file")) {
    reference->allow_only({"file"}, R"(key beside "file":)");
    tracer->load(*path, files);
    return tracer;
  }
  const Json* const tolerance = spec.source->find("tolerance");
  const bool wants_estimate = tolerance != nullptr && tolerance->literal == "estimated";
  return catalogue.traces_references && !wants_estimate ? tracer : nullptr;
}

void Tracer::load(const Json& path, Files& files) {
  saved_file_ = &path;
  const std::filesystem::path file = folder_ / path.as_text();
  const Json saved = parse_json(io::read_file(file), file.string());
  const Json& version = saved.require("version", "This is not a saved trace.");
  if (version.as_integer(1) > Trace::version)
    version.fail("this trace is of a later version. Upgrade consistency-check.");
  const Json constants = Json::of_text(path.literal + ".safetensors", path.place);
  for (int number = 0; const Json& graph : saved.require("traces", "").as_list()) {
    Trace trace{graph};
    for (const std::string& name : graph.require("constants", "").keys())
      trace.constants[name] = files.read(constants, fmt::format("{}.{}", number, name));
    by_inputs_[key_of(graph.require("inputs", ""))] = std::make_shared<Trace>(std::move(trace));
    ++number;
  }
}

bool Tracer::any_context(const std::function<bool(const Json&)>& test) const {
  const Json* const contexts = root_->find("contexts");
  return contexts != nullptr && std::ranges::any_of(contexts->items, test);
}

external::TraceOptions Tracer::options_for(const Program& call, Json inputs) const {
  const Json* const request = root_->find("grad_req");
  external::TraceOptions options{std::move(inputs), {}, false, states_results(), states_results()};
  for (const TensorId id : call.inputs) {
    const std::string& name = call.tensors[id].name;
    const Json* const own =
        request != nullptr && request->is(Json::Kind::object) ? request->find(name) : request;
    const TensorInfo& input = call.tensors[id];
    if (!can_compute_in(input.dtype.value_or(DType::f32)) || input.literal ||
        (own != nullptr && own->literal == "null"))
      continue;
    options.gradients.push_back(name);
    options.needs_gradients |= own != nullptr;
  }
  // What was written for one incoming gradient keeps getting one.
  const auto takes_one = [](const Json& entry) {
    return entry.is(Json::Kind::object) &&
           (entry.find("backward") != nullptr || entry.find("file") != nullptr);
  };
  options.has_one_head |= any_context(takes_one) || takes_one(*root_->find("reference"));
  return options;
}

std::shared_ptr<const Trace> Tracer::trace_for(const Program& call,
                                               const Precision& precision) const {
  Json inputs = describe_inputs(call, precision);
  const std::string key = key_of(inputs);
  if (const std::scoped_lock lock(mutex_); by_inputs_.contains(key)) return by_inputs_.at(key);
  if (saved_file_ != nullptr)
    saved_file_->fail(
        R"(this was traced for other inputs, shapes or dtypes. To change those, give the reference's "call".)");

  const Binding reference = read_reference(*root_, call, folder_);
  const auto trace = std::make_shared<Trace>(external::record_trace(
      external::signatures_of(call).front(), reference, options_for(call, std::move(inputs))));
  constexpr std::size_t most_kept = 64;
  const std::scoped_lock lock(mutex_);
  if (by_inputs_.size() >= most_kept) by_inputs_.clear();
  return by_inputs_[key] = trace;
}

void Tracer::settle_results(const Program& guess, Operator& op, PortShapes& shapes) const {
  const std::shared_ptr<const Trace> trace = trace_for(guess, first_precision(*root_));
  if (trace->graph.find("has_no_result") != nullptr)
    throw CannotTest("the reference cannot run on these inputs: " + trace->problem());
  const Json* const results = trace->graph.find("results");
  if (results == nullptr) return;
  // A compiled kernel that was written for stated results takes them all as floats.
  const bool has_integers = !states_results() || !any_context([](const Json& context) {
    return contains({"source", "plugin"}, backend_of(context));
  });
  op.results.clear();
  shapes.clear();
  for (const Json& result : results->as_list()) {
    const DType dtype = dtype_of_result(result);
    const std::string& name = result.require("name", "").as_text();
    std::optional<DType> fixed = stated_result_dtype(*root_, name);
    if (!fixed && has_integers && is_fixed_type(dtype)) fixed = dtype;
    op.results.push_back({name, result.require("differentiable", "").as_flag(), fixed});
    shapes.emplace_back(result.require("shape", "").as_shape());
  }
}

/// A result is stored in the context's dtype, even if the reference leaves it wider. That is unless
/// the reference has narrowed another, and so means this one to be wide.
void Tracer::define(Context& context, const Program& call,
                    std::shared_ptr<const Trace> trace) const {
  const std::vector<Json>& results = trace->graph.require("results", "").as_list();
  Precision& precision = context.precision;
  const bool is_mixed =
      !states_results() && std::ranges::count(results, precision.dtype, dtype_of_result) > 0;
  for (const Json& result : results) {
    const DType dtype = dtype_of_result(result);
    const std::string& name = result.require("name", "").as_text();
    if (is_float(dtype) && dtype != precision.dtype &&
        (is_mixed || size_of(dtype) <= size_of(precision.dtype)))
      precision.input_dtypes.try_emplace(name, dtype);
  }
  if (const Json* const note = trace->graph.find("note")) add_once(context.notes, note->as_text());
  context.traced_program =
      std::make_shared<Program>(traced_program(*trace, call, precision, operators_));
  context.trace = std::move(trace);
}

std::string Tracer::define_contexts(Spec& spec) const {
  std::vector<std::shared_ptr<const Trace>> traces;
  for (Context& context : spec.contexts) {
    traces.push_back(trace_for(spec.program, context.precision));
    if (context.binding)
      context.binding = fitted(*context.binding, traces.back()->graph, states_results());
  }
  std::vector<Context> defined = spec.contexts;
  for (std::size_t c = 0; c < defined.size(); ++c) {
    if (!traces[c]->problem().empty()) return traces[c]->problem();
    try {
      define(defined[c], spec.program, traces[c]);
    } catch (const BadInput& error) {
      if (saved_file_ != nullptr) throw;
      return error.what();
    }
  }
  spec.contexts = std::move(defined);
  spec.program.has_traces = true;
  return "";
}

}  // namespace consistency::spec
