#include "cuda/source/backend.hpp"

#include "cuda/device/device.hpp"
#include "cuda/source/compile.hpp"
#include "libconsistency/external/backends.hpp"
#include "libconsistency/external/simulator.hpp"

namespace consistency::cuda::source {
namespace {

std::string device_for(const Binding& binding) {
  const std::string extension = binding.file.extension();
  const bool is_cuda = extension == ".cu" || extension == ".cuh";
  if (binding.device.empty() && !is_cuda) return "cpu";
  if (!binding.device.empty() && binding.device != "gpu") return binding.device;
  return device::availability().available && !find_nvcc().empty() ? "cuda" : "cuda-sim";
}

class SourceBackend final : public external::WorkerBackend {
 public:
  using WorkerBackend::WorkerBackend;

  std::string name() const override { return "source"; }
  Availability availability() const override {
    if (find_host_compiler().empty()) return {false, "g++ was not found"};
    return {true, "your .cu or .cpp file, compiled on demand"};
  }
  Names own_keys() const override {
    return with_users_keys({"file", "include", "defines", "flags", "grid", "block", "shared"});
  }

  Precision usual_precision(const Program& program, const Context& context) const override {
    Precision precision = Backend::usual_precision(program, context);
    precision.flush_subnormals = flushes_subnormals(*context.binding);
    if (uses_fast_math(*context.binding)) precision.freedoms.add(Freedom::fast_math);
    return precision;
  }

 private:
  external::Launch launch(const Program& program, const Context& context) const override {
    const Binding& binding = *context.binding;
    const std::string device = device_for(binding);
    const std::string glue = glue_for(program, context, device != "cpu");
    const std::string detail = binding.file.filename().string() + " on " + device;
    const external::CallingConvention convention{.sees_only_arguments = true};
    const std::string arch = simulated_arch(binding).name();
    if (device == "cuda-sim" && !find_nvcc().empty() && !external::simulator_runtime().empty()) {
      return {external::ptx_plugin_command(compile_to_ptx(glue, binding), arch, binding.waivers),
              convention, detail + ", as nvcc's PTX for " + arch};
    }
    // Built first, so that a machine without a device still says whether nvcc takes the file.
    external::Command command = external::plugin_command(compile(glue, binding, device), device);
    if (device != "cuda-sim") return {command, convention, detail};
    command.environment = external::simulator_settings(arch, binding.waivers);
    return {command, convention, detail + ", translated for g++"};
  }
};

}  // namespace

std::unique_ptr<Backend> backend(const Backend& reference) {
  return std::make_unique<SourceBackend>(reference);
}

}  // namespace consistency::cuda::source
