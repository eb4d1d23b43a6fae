#include "apps/worker/simulators.hpp"

#include <dlfcn.h>

#include <cstring>

#include "cuda/checks/replies.hpp"
#include "cuda/runtime/control.h"
#include "cuda/translated/watched_device.hpp"
#include "libconsistency/external/wire.hpp"

namespace consistency::worker {
namespace {

using cuda::sim::Region;
using external::socket_number;

/// `place` gets each tensor's bytes and gives its address. A result that is in place shares its
/// input's.
template <class Place>
std::vector<std::byte*> addresses_of(const Job& job, std::byte* memory, const Place& place) {
  std::map<std::byte*, std::byte*> placed;
  std::vector<std::byte*> addresses;
  for (const Job::Tensor& tensor : job.tensors) {
    const std::span bytes(memory + tensor.start + tensor.lead, tensor.bytes - tensor.lead);
    std::byte*& address = placed[bytes.data()];
    if (address == nullptr) address = static_cast<std::byte*>(place(tensor, bytes));
    addresses.push_back(address);
  }
  return addresses;
}

/// The runtime is loaded only here, since in this program's scope it would take a real device's
/// calls too.
class PtxSimulator final : public Simulator {
 public:
#define IN_RUNTIME(function) reinterpret_cast<decltype(&(function))>(dlsym(runtime_, #function))
  explicit PtxSimulator(const char* path) : runtime_(dlopen(path, RTLD_NOW | RTLD_GLOBAL)) {
    if (runtime_ == nullptr) throw CannotTest(dlerror());
    IN_RUNTIME(consistency_sim_serve)(socket_number);
  }

  void* load(const char* path) override {
    void* const library = dlopen(path, RTLD_LAZY);
    if (library != nullptr) IN_RUNTIME(consistency_sim_adopt)(library);
    return library;
  }

  std::string run(const Job& job, std::byte* memory, Seed schedule, const Call& call) override {
    void* const stream = IN_RUNTIME(consistency_sim_begin_call)(schedule, job.takes_stream ? 1 : 0);
    const auto lend = [&](const Job::Tensor& tensor, std::span<std::byte> bytes) {
      void* const address =
          IN_RUNTIME(consistency_sim_lend)(bytes.data(), bytes.size(), tensor.lead);
      IN_RUNTIME(consistency_sim_name)
      (address, tensor.name.c_str(), size_of(tensor.dtype), tensor.shape.size(),
       tensor.shape.data(), tensor.strides.data());
      return address;
    };
    call(addresses_of(job, memory, lend), stream);
    return IN_RUNTIME(consistency_sim_end_call)();
  }
#undef IN_RUNTIME

 private:
  void* runtime_;
};

class TranslatedSimulator final : public Simulator {
 public:
  void* load(const char* path) override { return dlopen(path, RTLD_NOW); }

  std::string run(const Job& job, std::byte* memory, Seed schedule, const Call& call) override {
    std::vector<std::pair<Region*, std::byte*>> lent;
    const auto lend = [&](const Job::Tensor& tensor, std::span<std::byte> bytes) {
      Region* const region = device_.memory.allocate(
          {tensor.name, Region::Space::global, size_of(tensor.dtype), tensor.shape, tensor.strides},
          bytes.size(), tensor.lead);
      if (region == nullptr) throw CannotTest("the simulator has no room for " + tensor.name);
      lent.emplace_back(region, bytes.data());
      return std::memcpy(region->start, bytes.data(), bytes.size());
    };
    device_.watcher.forget_notes();
    cuda::sim::seed_schedule(schedule);
    call(addresses_of(job, memory, lend), nullptr);
    for (const auto& [region, bytes] : lent) {
      std::memcpy(bytes, region->start, region->bytes);
      device_.memory.release(*region);
    }
    return cuda::checks::notes_reply({device_.watcher.notes.begin(), device_.watcher.notes.end()},
                                     false);
  }

 private:
  cuda::checks::WatchedDevice device_{
      {[](const KernelFault& fault) { cuda::checks::end_with_fault(socket_number, fault); },
       [](const std::string& reason) { cuda::checks::end_with_refusal(socket_number, reason); }}};
};

}  // namespace

std::unique_ptr<Simulator> ptx_simulator(const char* runtime) {
  return std::make_unique<PtxSimulator>(runtime);
}
std::unique_ptr<Simulator> translated_simulator() {
  return std::make_unique<TranslatedSimulator>();
}

}  // namespace consistency::worker
