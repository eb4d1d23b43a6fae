#include "libconsistency/io/bytes.hpp"
#include "libconsistency/run/draws.hpp"
#include "libconsistency/spec/matrix.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

// These walk configs/operators and the catalogue, so a new operator is tested once it has a spec.
namespace consistency::test {
namespace {

const Names computing_backends{"reference", "cpu", "cuda-sim"};

/// The head gradients' dot product with the outputs, whose gradient a backward pass computes.
long double loss(const Spec& spec, const Tensors& sources) {
  const Context reference{"reference", Precision::usual_for(DType::f64)};
  Program forward = spec.program;
  forward.input_grads.clear();
  const PassOutput trace = run(forward, reference, sources, Phase::train);
  long double total = 0;
  for (const TensorId head : spec.program.head_grads) {
    const Tensor& output = *trace.tensors[spec.program.tensors[head].gradient_of];
    for (Index i = 0; i < output.size(); ++i) total += output.at(i) * sources[head]->at(i);
  }
  return total;
}

double central_difference(const Spec& spec, Tensors sources, TensorId input, Index element) {
  constexpr double step = 1e-6;
  const SharedTensor original = sources[input];
  const auto loss_at = [&](double shift) {
    Tensor moved(DType::f64, original->shape(), values_of(*original));
    moved.set(element, original->at(element) + shift);
    sources[input] = share(std::move(moved));
    return loss(spec, sources);
  };
  return static_cast<double>((loss_at(step) - loss_at(-step)) / (2 * step));
}

/// The last case of each operator in each spec, which is the one with every optional input.
std::vector<Json> fullest_cases() {
  std::map<std::string, Json> last;
  for (const auto& file : specs_in("configs/operators")) {
    // The later specs of a list are for special shapes, layouts and values.
    const Json root = parse_json(io::read_file(file), file);
    spec::for_each_cell(
        root.is(Json::Kind::list) ? root.items.front() : root, [&](spec::Cell cell) {
          const Json* const op = cell.spec.find("op");
          const std::string key = file.string() + (op != nullptr ? op->as_text() : "");
          last.insert_or_assign(key, std::move(cell.spec));
        });
  }
  std::vector<Json> cases;
  for (auto& [key, cell] : last) cases.push_back(std::move(cell));
  return cases;
}

/// Rounding has no slope, whole numbers sit on kinks, and the other two change what is computed.
bool suits_finite_differences(const Spec& spec) {
  const auto is_whole = [&](const Draw& draw) {
    return std::holds_alternative<Integer>(draw.distribution) &&
           spec.program.tensors[draw.tensor].is_variable();
  };
  const auto is_cast = [](const Node& node) { return node.op->name == "cast"; };
  return std::ranges::none_of(spec.program.nodes, is_cast) &&
         std::ranges::none_of(spec.draws, is_whole) && !spec.program.head_grads.empty() &&
         spec.program.initial_grads.empty();
}

}  // namespace

TEST_CASE("every operator has a ready spec") {
  Names covered;
  for (const Json& cell : fullest_cases())
    covered.push_back(parse(cell.text()).program.nodes[0].op->name);
  for (const std::string folder : {"configs/primitives", "configs/quantized"}) {
    for (const auto& file : specs_in(folder)) {
      for (const Spec& spec : load(file)) covered.push_back(spec.program.nodes[0].op->name);
    }
  }
  for (const Operator& op : builtins().operators) {
    CAPTURE(op.name);
    CHECK(contains(covered, op.name));
  }
}

TEST_CASE("every backend and dtype stays within the derived bounds and the guards") {
  Overrides everything;
  for (const std::string& backend : computing_backends) {
    for (const DType dtype : context_dtypes)
      everything.contexts.push_back(backend + ":" + std::string(name_of(dtype)));
  }
  everything.contexts.insert(everything.contexts.end(),
                             {R"({"backend": "cpu", "dtype": "f32", "accumulate": "f64"})",
                              R"({"backend": "cuda-sim", "dtype": "f64", "accumulate": "f32"})"});
  for (const auto& file : specs_in("configs/operators")) {
    for (const Spec& spec : load(file, everything)) {
      const CaseReport report = check(spec);
      INFO(text_of(report) << spec.matrix_cell);
      CHECK(report.summary.failures.empty());
    }
  }
}

TEST_CASE("the kernels stay within the derived bounds on every kind of --edges") {
  for (const Json& cell : fullest_cases()) {
    Spec spec = parse(cell.text());
    spec.edges = true;
    const CaseReport report = check(spec, 0, 8);
    INFO(text_of(report) << cell.text());
    CHECK(report.summary.failures.empty());
  }
}

TEST_CASE("each input may have a dtype of its own") {
  const auto dtype_for = [](TensorId id) { return context_dtypes.at((id + 2) % 4); };
  for (Json cell : fullest_cases()) {
    cell.set("contexts",
             parse_json(R"(["cpu:f32", "cuda-sim:f32", "cpu:bf16", "cuda-sim:bf16"])", ""));
    Spec spec = parse(cell.text());
    for (Context& context : spec.contexts) {
      for (const TensorId id : spec.program.inputs)
        context.precision.input_dtypes[spec.program.tensors[id].name] = dtype_for(id);
    }
    const CaseReport report = check(spec);
    INFO(text_of(report) << cell.text());
    CHECK(report.summary.failures.empty());
    const PassOutput trace = run(spec, spec.contexts[0]);
    for (const TensorId id : spec.program.input_grads)
      CHECK(trace.tensors[id]->dtype() == dtype_for(spec.program.tensors[id].gradient_of));
  }
}

TEST_CASE("any one gradient can be asked for alone") {
  for (Json cell : fullest_cases()) {
    const Program whole = parse(cell.text()).program;
    for (const TensorId wanted : whole.input_grads) {
      Json& requests = cell.set("grad_req", {Json::Kind::object});
      for (const TensorId other : whole.input_grads) {
        requests.set(whole.tensors[whole.tensors[other].gradient_of].name,
                     {Json::Kind::text, other == wanted ? "write" : "null"});
      }
      const Spec spec = parse(cell.text());
      REQUIRE(spec.program.input_grads.size() == 1);
      const CaseReport report = check(spec);
      INFO(text_of(report) << cell.text());
      CHECK(report.summary.failures.empty());
    }
  }
}

TEST_CASE("the layers of real models are valid specs") {
  for (const auto& file : specs_in("configs/models")) {
    for (const Spec& spec : load(file)) CHECK_NOTHROW(check_runnable(spec));
  }
}

TEST_CASE("every backward pass agrees with finite differences") {
  int checked = 0;
  std::vector<std::filesystem::path> files = specs_in("configs/operators");
  std::ranges::copy(specs_in("configs/primitives"), std::back_inserter(files));
  for (const auto& file : files) {
    for (const Spec& spec : load(file)) {
      if (!suits_finite_differences(spec)) continue;
      std::vector<PassOutput> traces;
      for (const std::string& backend :
           spec.program.nodes[0].op->has_kernels ? computing_backends : Names{"reference"})
        traces.push_back(run(spec, {backend, Precision::usual_for(DType::f64)}));
      const Tensors sources = own_sources(spec, Precision::usual_for(DType::f64), 0);
      for (const TensorId gradient : spec.program.input_grads) {
        const Index size = traces[0].tensors[gradient]->size();
        for (Index element = 0; element < size; element += 1 + size / 12, ++checked) {
          const double slope = central_difference(
              spec, sources, spec.program.tensors[gradient].gradient_of, element);
          CAPTURE(file, spec.matrix_cell, spec.program.tensors[gradient].name, element);
          for (const PassOutput& trace : traces)
            REQUIRE(trace.tensors[gradient]->at(element) ==
                    Approx(slope).epsilon(1e-6).margin(1e-7));
        }
      }
    }
  }
  CHECK(checked > 4000);
}

TEST_CASE("each reference agrees with PyTorch in f64") {
  std::set<std::string> covered;
  for (const auto& file : specs_in("tests/fixtures/pytorch")) {
    const Spec spec = load(file).front();
    covered.insert(spec.program.nodes.back().op->name);
    const CaseReport report = check(spec);
    INFO(text_of(report));
    CHECK(report.summary.failures.empty());
    // PyTorch does not give the rstd of its rms_norm.
    CHECK(report.contexts[0].missing == (spec.name == "rms_norm" ? Names{"rstd"} : Names()));
  }
  // tests/python holds the primitives to PyTorch itself.
  CHECK(std::ssize(covered) ==
        std::ranges::count(builtins().operators, true, &Operator::has_kernels));
}

// If the linker merged two backends' kernels of one name, every comparison would pass.
TEST_CASE("cpu and cuda-sim are different code") {
  for (const std::string op :
       {"deform_conv2d", "roi_align", "affine_grid", "grid_sample", "spatial_transformer", "linear",
        "rmsprop", "attention", "conv2d", "batch_norm", "cross_entropy", "adam", "matmul"}) {
    const Spec spec = load("configs/operators/" + op + ".json",
                           {{"cpu:f32", "cuda-sim:f32"}, R"({"rtol": 0, "atol": 0})"})
                          .back();
    CAPTURE(op);
    CHECK(!check(spec).summary.failures.empty());
  }
}

}  // namespace consistency::test
