#include "ops/builtin.hpp"

#include "cuda/device/device.hpp"
#include "cuda/machine/device.hpp"
#include "cuda/source/backend.hpp"
#include "cuda/tables.hpp"
#include "libconsistency/backend/fallback_backend.hpp"
#include "libconsistency/backend/kernel_backend.hpp"
#include "libconsistency/backend/recorded_backend.hpp"
#include "libconsistency/backend/reference_backend.hpp"
#include "libconsistency/core/blas.hpp"
#include "libconsistency/eval/definitions.hpp"
#include "libconsistency/external/backends.hpp"
#include "libconsistency/external/custom_reference.hpp"
#include "ops/common/cpu.hpp"
#include "ops/folders.hpp"

namespace consistency::ops {

// Each file of an operator folder defines one of these.
#define DECLARE(folder)                 \
  namespace folder {                    \
  void add_to(Operators&);              \
  void add_to(reference::Definitions&); \
  void add_to(cpu::Kernels&);           \
  void add_to(cuda::sim::Kernels&);     \
  void add_to(cuda::device::Kernels&);  \
  }
CONSISTENCY_FOR_EACH_FOLDER(DECLARE)
#undef DECLARE

namespace {

template <class Table>
Table collect() {
  Table table;
#define ADD(folder) folder::add_to(table);
  // NOLINTBEGIN(bugprone-branch-clone): a build of some folders may have equal lists.
  if constexpr (std::is_same_v<Table, cpu::Kernels>) {
    CONSISTENCY_FOR_EACH_CPU_FOLDER(ADD)
  } else if constexpr (std::is_base_of_v<KernelTable, Table>) {
    CONSISTENCY_FOR_EACH_CUDA_FOLDER(ADD)
  } else {
    CONSISTENCY_FOR_EACH_FOLDER(ADD)
  }
  // NOLINTEND(bugprone-branch-clone)
#undef ADD
  return table;
}

KernelTable device_kernels() {
#if CONSISTENCY_HAS_NVCC
  return collect<cuda::device::Kernels>();
#else
  return {};
#endif
}

}  // namespace

KernelTable cpu_kernels() { return collect<cpu::Kernels>(); }

Catalogue builtin_catalogue(
    const std::function<void(Operators&, reference::Definitions&)>& add_more) {
  auto definitions = std::make_shared<reference::Definitions>(collect<reference::Definitions>());
  external::add_custom_reference(*definitions);
  Catalogue catalogue{collect<Operators>(), definitions, {}};
  if (add_more) add_more(catalogue.operators, *definitions);
  add_mxnet_names(catalogue.operators);
  const auto add = [&](std::unique_ptr<Backend> backend) -> const Backend& {
    return *catalogue.backends.emplace_back(std::move(backend));
  };
  const auto add_kernels = [&](KernelBackend::Parts parts) -> const Backend& {
    return add(std::make_unique<KernelBackend>(std::move(parts)));
  };

  const Backend& reference = add(std::make_unique<ReferenceBackend>(*catalogue.definitions));
  add_kernels({"cpu", cpu_kernels(),
               [] {
                 return Availability{true, "the CPU kernels, with " + blas_description()};
               },
               [] { return std::make_unique<HostDevice>(); }, /*is_deterministic=*/true});
  const Backend& device =
      add_kernels({"cuda", device_kernels(), cuda::device::availability, cuda::device::open});
  const Backend& simulator = add_kernels(
      {"cuda-sim", collect<cuda::sim::Kernels>(), cuda::sim::availability, cuda::sim::open});
  add(std::make_unique<FallbackBackend>("gpu", device, simulator));
  add(std::make_unique<RecordedBackend>());
  add(cuda::source::backend(reference));
  add(external::plugin_backend(reference));
  add(external::python_backend(reference));
  add_libraries(catalogue, reference);
  return catalogue;
}

}  // namespace consistency::ops
