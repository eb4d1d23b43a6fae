#include "libconsistency/spec/sections.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "libconsistency/backend/recorded_backend.hpp"
#include "libconsistency/external/signature.hpp"

namespace consistency::spec {
namespace {

std::string read_backend(std::string_view word, const Json& where, const Catalogue& catalogue) {
  const Json name{.kind = Json::Kind::text, .literal = std::string(word), .place = where.place};
  return name.as_choice(catalogue.backend_names(), "backend");
}

/// "BACKEND:DTYPE" as the object that it is short for.
Json spelt_out(const Json& entry, const Catalogue& catalogue) {
  const std::string_view text = entry.literal;
  const std::size_t colon = text.find(':');
  const std::string backend = read_backend(text.substr(0, colon), entry, catalogue);
  if (backend == RecordedBackend::backend_name) {
    entry.expected(
        R"(an object, to name the file: {"backend": "recorded", "dtype": "f32", "file": "results.npz"})");
  }
  if (contains(catalogue.find_backend(backend)->own_keys(), "call"))
    entry.expected(fmt::format(
        "an object, to name the kernel. `consistency-check init OP --{}` writes one", backend));
  if (colon == std::string_view::npos)
    entry.expected(fmt::format("BACKEND:DTYPE, such as \"{}:f32\"", backend));
  Json object{.kind = Json::Kind::object, .place = entry.place};
  object.set("backend", {.kind = Json::Kind::text, .literal = backend, .place = entry.place});
  object.set("dtype", {.kind = Json::Kind::text,
                       .literal = std::string(text.substr(colon + 1)),
                       .place = entry.place});
  return object;
}

bool takes_fp8(const Program& program, TensorId id) {
  return std::ranges::all_of(program.nodes, [id](const Node& node) {
    for (std::size_t port = 0; port < node.inputs.size(); ++port) {
      if (node.inputs[port] == id && node.port(port).holds != Port::Holds::reals_or_fp8)
        return false;
    }
    return true;
  });
}

void read_input_dtypes(const Json& dtypes, const Program& program, Precision& precision) {
  std::vector<TensorId> ids = program.inputs;
  std::ranges::copy_if(program.outputs, std::back_inserter(ids), [&](TensorId id) {
    return (program.tensors[id].full_precision || program.tensors[id].dtype || program.custom) &&
           program.tensors[id].stored_like == no_tensor;
  });
  Names inputs;
  for (const TensorId id : ids) inputs.push_back(program.tensors[id].name);
  dtypes.allow_only(inputs, "input");
  for (const Json& chosen : dtypes.items) {
    const TensorId id = ids[std::ranges::find(inputs, chosen.key) - inputs.begin()];
    const std::optional<DType> dtype = parse_dtype(chosen.as_text());
    if (const std::optional<DType> fixed = program.tensors[id].dtype) {
      if (dtype != fixed)
        chosen.fail(
            fmt::format("{} is {} in every context. Remove this.", chosen.key, name_of(*fixed)));
      // So that a saved failure states it too.
      if (program.custom && is_fixed_type(*fixed) && fixed != DType::i64 && fixed != DType::boolean)
        precision.input_dtypes[chosen.key] = *fixed;
    } else if (dtype == DType::boolean) {
      chosen.fail(
          R"(an input is boolean in every context or in none. Give it "dist": "boolean", or values of true and false.)");
    } else {
      const bool is_allowed_fp8 = dtype && is_fp8(*dtype) && takes_fp8(program, id);
      precision.input_dtypes[chosen.key] =
          is_allowed_fp8 ? *dtype : read_dtype(chosen.literal, chosen);
    }
  }
}

Freedoms read_freedoms(const Json* names) {
  Freedoms freedoms;
  if (names == nullptr) return freedoms;
  const Names known = names_of(freedom_table);
  for (const Json& name : names->is(Json::Kind::text) ? std::vector{*names} : names->as_list()) {
    const auto row = std::ranges::find(known, name.as_choice(known, "freedom")) - known.begin();
    freedoms.add(freedom_table[row].freedom);
  }
  return freedoms;
}

void change_freedoms(const Json& entry, Context& context) {
  const Freedoms allowed = read_freedoms(entry.find("allow"));
  const Freedoms forbidden = read_freedoms(entry.find("forbid"));
  if (const Names both = (allowed & forbidden).names(); !both.empty()) {
    entry.find("forbid")->fail(
        fmt::format(R"({} is in "allow" too. Remove one of them.)", both.front()));
  }
  context.precision.freedoms = (context.precision.freedoms | allowed) - forbidden;
  context.forbidden = forbidden;
}

void check_keys(const Json& entry, const Backend& backend, const Catalogue& catalogue) {
  Names allowed = backend.own_keys();
  allowed.insert(allowed.end(), {"backend", "dtype", "accumulate", "tf32", "flush_subnormals",
                                 "allow", "forbid", "dtypes", "optional"});
  for (const Json& member : entry.members()) {
    Names owners;
    for (const auto& other : catalogue.backends) {
      if (contains(other->own_keys(), member.key)) owners.push_back("\"" + other->name() + "\"");
    }
    if (!contains(allowed, member.key) && !owners.empty()) {
      member.fail(fmt::format("only a {} context takes this. Remove it, or change the backend.",
                              listed(owners, "or")));
    }
  }
  entry.allow_only(allowed);
}

/// Whether "grad_req" asks for this input's gradient in so many words.
bool asks_for_gradient(const Json& root, const std::string& input) {
  const Json* const request = root.find("grad_req");
  return request != nullptr &&
         (!request->is(Json::Kind::object) || request->find(input) != nullptr);
}

/// A library has only some operators' gradients and results, and owes none.
Names owed_by(const Context& context, const Backend& backend, const Json& root,
              const Program& program) {
  const bool is_users_kernel = contains(backend.own_keys(), "call");
  if (!is_users_kernel && backend.name() != RecordedBackend::backend_name) return {};

  const Binding* const binding = context.binding.get();
  const auto names_a_gradient = [&](TensorId id) {
    return external::mentions(binding->backward, program.tensors[id].name);
  };
  // A backward function that writes into its arguments says by those which gradients it gives.
  const bool returns_gradients = binding != nullptr && binding->backward &&
                                 backend.name() == "python" &&
                                 std::ranges::none_of(program.input_grads, names_a_gradient);
  Names owed;
  for (const TensorId id : program.input_grads) {
    const TensorInfo& gradient = program.tensors[id];
    if (returns_gradients || asks_for_gradient(root, program.tensors[gradient.gradient_of].name))
      owed.push_back(gradient.name);
  }
  const bool has_forward = binding != nullptr && (binding->forward || !binding->backward);
  if (has_forward && (root.find("outputs") != nullptr || program.custom)) {
    for (const TensorId id : program.outputs) owed.push_back(program.tensors[id].name);
  }
  return owed;
}

Context read_object(const Json& entry, const Json& root, const Catalogue& catalogue,
                    const Program& program, const std::filesystem::path& folder) {
  const Json& name =
      entry.require("backend", fmt::format("Use {}.", listed(catalogue.backend_names(), "or")));
  const Backend& backend = *catalogue.find_backend(read_backend(name.as_text(), name, catalogue));
  check_keys(entry, backend, catalogue);
  const Json& dtype = entry.require("dtype", "Use f64, f32, f16 or bf16.");
  Context context{backend.name(), {{read_dtype(dtype.as_text(), dtype)}}};
  if (contains(backend.own_keys(), "timeout"))
    context.binding =
        std::make_shared<Binding>(read_binding(entry, backend.name(), root, program, folder));
  context.precision = backend.usual_precision(program, context);

  if (const Json* const accumulate = entry.find("accumulate")) {
    context.precision.accumulate = read_dtype(accumulate->as_text(), *accumulate);
  }
  if (const Json* const tf32 = entry.find("tf32")) context.precision.tf32 = tf32->as_flag();
  if (const Json* const flush = entry.find("flush_subnormals"))
    context.precision.flush_subnormals = flush->as_flag();
  change_freedoms(entry, context);
  if (const Json* const optional = entry.find("optional")) context.optional = optional->as_flag();
  if (const Json* const dtypes = entry.find("dtypes"))
    read_input_dtypes(*dtypes, program, context.precision);
  context.owed = owed_by(context, backend, root, program);
  return context;
}

}  // namespace

DType read_dtype(std::string_view word, const Json& where) {
  const std::optional<DType> dtype = parse_dtype(word);
  if (dtype && can_compute_in(*dtype)) return *dtype;
  if (dtype && is_fp8(*dtype)) {
    where.fail(
        R"(fp8 is only for the inputs of matmul, linear and cast, through a context's "dtypes". Here use f64, f32, f16 or bf16.)");
  }
  if (dtype && *dtype != DType::i64 && *dtype != DType::boolean)
    where.fail(fmt::format(
        R"({} is for single tensors, through a "format" or an input's "dtype". Here use f64, f32, f16 or bf16.)",
        name_of(*dtype)));
  where.fail(fmt::format("unknown dtype \"{}\". Use f64, f32, f16 or bf16.", word));
}

Binding read_reference(const Json& root, const Program& program,
                       const std::filesystem::path& folder) {
  const Json& entry = *root.find("reference");
  entry.allow_only(
      {"call", "args", "forward", "backward", "framework", "python", "device", "timeout", "file"});
  Binding reference = read_binding(entry, "python", root, program, folder);
  if (!reference.forward) entry.fail(R"(this needs a "call".)");
  return reference;
}

void read_contexts(const Json& root, const Catalogue& catalogue,
                   const std::filesystem::path& folder, Spec& spec) {
  if (const Json* const reference = root.find("reference")) {
    if (!spec.program.custom)
      reference->fail(R"(only "op": "custom" takes a reference. Remove this.)");
    if (reference->find("file") == nullptr)
      spec.program.reference =
          std::make_shared<Binding>(read_reference(root, spec.program, folder));
  }
  const Json& list = root.require(
      "contexts", R"(List what to compare, such as ["cpu:f32", "gpu:f32"], or pass --context.)");
  if (list.as_list().empty()) list.expected(R"(at least one context, such as "cpu:f32")");
  for (const Json& entry : list.items) {
    if (!entry.is(Json::Kind::text) && !entry.is(Json::Kind::object))
      entry.expected(R"("BACKEND:DTYPE" or an object)");
    spec.contexts.push_back(
        read_object(entry.is(Json::Kind::text) ? spelt_out(entry, catalogue) : entry, root,
                    catalogue, spec.program, folder));
  }
}

}  // namespace consistency::spec
