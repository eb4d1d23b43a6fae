#include "ops/builtin.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "cuda/device/device.hpp"
#include "libconsistency/external/backends.hpp"
#include "libconsistency/external/resources.hpp"
#include "ops/attention/op.hpp"

namespace consistency::ops {
namespace {

Names words(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

struct Library {
  std::string name;
  bool is_python;
  Names dtypes;
  Names operators;
  /// Those whose 16-bit kernels round some steps to 16 bits, and so have that as their
  /// `accumulate`.
  Names round_steps = {};
  Names flushing_dtypes = {};  ///< In which it takes subnormal numbers for zero.
  Names absent_results = {};
  Names f32_steps = {};  ///< Those that hold attributes or constants in f32, even for f64 tensors.
};

std::vector<Library> libraries(const Operators& catalogue) {
  Names all;
  for (const Operator& op : catalogue) {
    if (op.has_kernels) all.push_back(op.name);
  }
  const auto but = [](Names operators, const std::string& lacking) {
    std::erase_if(operators,
                  [lacks = words(lacking)](const std::string& op) { return contains(lacks, op); });
    return operators;
  };
  const auto all_but = [&](const std::string& lacking) { return but(all, lacking); };
  const Names every_dtype = words("f64 f32 f16 bf16");
  return {
      {"torch",
       true,
       every_dtype,
       but(names_of(catalogue), "quantize dequantize scaled_matmul bitcast"),
       words("deform_conv2d roi_align affine_grid grid_sample spatial_transformer interpolate "
             "rmsprop sgd adam "
             "conv2d conv_transpose2d max_pool2d avg_pool2d softmax log_softmax cross_entropy "
             "logsumexp "
             "layer_norm batch_norm embedding rsqrt remainder conv1d conv3d conv_transpose1d "
             "conv_transpose3d "
             "max_pool1d max_pool3d avg_pool1d avg_pool3d prod as_strided"),
       {"bf16"},
       {},
       {"hardsigmoid"}},
      {"jax", true, every_dtype,
       all_but(
           "deform_conv2d roi_align affine_grid grid_sample spatial_transformer rmsprop sgd adam "
           "cross_entropy rms_norm batch_norm rope"),
       all, every_dtype},
      {"mxnet",
       true,
       words("f64 f32 f16"),
       all_but("attention gather scatter_add rms_norm logsumexp rope round silu"),
       all,
       {},
       {},
       words("rmsprop sgd adam clamp gelu roi_align interpolate layer_norm group_norm")},
      {"onednn",
       false,
       words("f32 bf16"),
       words("relu gelu silu sigmoid tanh exp log sqrt rsqrt abs round clamp cast add sub mul div "
             "maximum sum mean amax "
             "softmax log_softmax layer_norm batch_norm linear matmul conv2d conv_transpose2d "
             "max_pool2d avg_pool2d "
             "interpolate transpose concat"),
       words("softmax log_softmax max_pool2d avg_pool2d"),
       {"bf16"},
       words("running_mean running_var")},
      {"cudnn", false, every_dtype,
       words("relu sigmoid tanh silu sqrt add sub mul maximum sum mean amax softmax log_softmax "
             "batch_norm linear "
             "matmul conv2d conv_transpose2d max_pool2d avg_pool2d affine_grid grid_sample "
             "spatial_transformer"),
       words("conv2d conv_transpose2d max_pool2d avg_pool2d affine_grid grid_sample "
             "spatial_transformer softmax")},
  };
}

class LibraryBackend final : public external::WorkerBackend {
 public:
  LibraryBackend(Library library, const Backend& reference)
      : WorkerBackend(reference), library_(std::move(library)) {}

  std::string name() const override { return library_.name; }

  Availability availability() const override {
    try {
      if (!library_.is_python) {
        plugin();
        return name() == "cudnn" ? cuda::device::availability()
                                 : Availability{true, "its CPU primitives"};
      }
      const std::string python = external::interpreter_of({});
      const std::string probe =
          "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))";
      const bool has_it = external::run_to_end({{python, "-c", probe, name()}}).succeeded;
      return {has_it, fmt::format("{} {} it", python, has_it ? "has" : "lacks")};
    } catch (const CannotTest& error) {
      return {false, error.what()};
    }
  }

  Names own_keys() const override {
    if (library_.is_python) return {"device", "python", "timeout", "arch"};
    return name() == "onednn" ? Names{"isa", "timeout"} : Names{"timeout"};
  }

  Precision usual_precision(const Program& program, const Context& context) const override {
    Precision precision = Backend::usual_precision(program, context);
    const auto uses = [&](const Names& operators) {
      return std::ranges::any_of(
          program.nodes, [&](const Node& node) { return contains(operators, node.op->name); });
    };
    if (uses(library_.round_steps)) precision.accumulate = precision.dtype;
    if (uses(library_.f32_steps)) precision.accumulate = narrower(precision.accumulate, DType::f32);
    precision.flush_subnormals = contains(library_.flushing_dtypes, name_of(precision.dtype));
    // On a device, PyTorch's convolutions and all of JAX's products use TF32 unless told not to.
    const bool is_on_device = !context.binding->device.empty() && context.binding->device != "cpu";
    const auto may_use_tf32 = [&](const Node& node) {
      return name() != "torch" || node.op->name.starts_with("conv");
    };
    precision.tf32 = is_on_device && precision.dtype == DType::f32 &&
                     std::ranges::any_of(program.nodes, may_use_tf32);
    // On a CPU, PyTorch adds each block of queries onto the keys' and values' stored gradients.
    const auto has_many_blocks = [&](const Node& node) {
      if (node.op->name != "attention") return false;
      const attention::Geometry geometry(node);
      return geometry.group_rows() > 256;
    };
    if (name() == "torch" && !is_on_device && size_of(precision.dtype) == 2 &&
        std::ranges::any_of(program.nodes, has_many_blocks))
      precision.freedoms.add(Freedom::narrow_partial_sums);
    return precision;
  }

  std::string coverage() const override {
    return fmt::format("{}: {}", listed(library_.dtypes), listed(library_.operators));
  }

 private:
  std::filesystem::path plugin() const {
    try {
      return external::resource(name() + ".so");
    } catch (const CannotTest&) {
      throw CannotTest("this program was built without " + name());
    }
  }

  external::Launch launch(const Program& program, const Context& context) const override {
    if (!contains(library_.dtypes, name_of(context.precision.dtype)))
      throw CannotTest(fmt::format("{} has only {}", name(), listed(library_.dtypes)));
    for (const Node& node : program.nodes) {
      if (!contains(library_.operators, node.op->name))
        throw CannotTest(fmt::format("{} has no {}", name(), node.op->name));
    }
    const Binding& binding = *context.binding;
    const external::CallingConvention convention{.knows_phase = true,
                                                 .absent_results = library_.absent_results};
    if (library_.is_python)
      return {external::python_command(binding, name(), name()), convention, ""};
    if (const Availability found = availability(); !found.available) throw CannotTest(found.detail);

    external::Command command =
        external::plugin_command(plugin(), name() == "cudnn" ? "cuda" : "cpu");
    // Seeds already run on every core.
    command.environment.emplace_back("OMP_NUM_THREADS=1");
    if (binding.isa.empty()) return {command, convention, availability().detail};
    std::string isa = binding.isa;
    std::ranges::transform(isa, isa.begin(), [](unsigned char c) { return std::toupper(c); });
    command.environment.push_back("DNNL_MAX_CPU_ISA=" + isa);
    return {command, convention, "its CPU primitives, up to " + isa};
  }

  Library library_;
};

}  // namespace

void add_libraries(Catalogue& catalogue, const Backend& reference) {
  for (Library& library : libraries(catalogue.operators))
    catalogue.backends.push_back(std::make_unique<LibraryBackend>(std::move(library), reference));
}

}  // namespace consistency::ops
