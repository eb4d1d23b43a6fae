// usage: worker LIBRARY cpu|cuda|cuda-sim [RUNTIME]
// Loads a plug-in, and calls it as consistency-check asks. With the simulator's runtime, the
// plug-in is one that nvcc built. It is not for people to run.

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "apps/worker/simulators.hpp"
#include "cuda/checks/replies.hpp"
#include "cuda/device/device.hpp"
#include "libconsistency/external/wire.hpp"

namespace consistency::worker {
namespace {

void reply(const std::string& message) {
  std::fflush(nullptr);
  external::send_message(external::socket_number, message);
}

void refuse(const std::string& reason) { reply(cuda::checks::refusal_reply(reason, false)); }

/// Loads one plug-in, and answers the main program's requests by calling it.
class PluginHost {
 public:
  PluginHost(const char* library, std::string device, const char* runtime)
      : path_(library), runtime_(runtime), device_(std::move(device)) {}

  void serve() {
    while (const std::optional<external::Message> message =
               external::receive_message(external::socket_number)) {
      if (jobs_.size() > 64) jobs_.clear();
      Job& job = jobs_.try_emplace(message->text, message->text).first->second;
      if (library_ == nullptr) load();
      answer(job, message->schedule);
    }
  }

 private:
  void load() {
    if (device_ == "cuda") {
      const Availability availability = cuda::device::availability();
      if (!availability.available) throw CannotTest(availability.detail);
      gpu_ = cuda::device::open();
    }
    if (device_ == "cuda-sim")
      simulator_ = runtime_ != nullptr ? ptx_simulator(runtime_) : translated_simulator();
    library_ = simulator_ ? simulator_->load(path_) : dlopen(path_, RTLD_NOW);
    if (library_ == nullptr) throw CannotTest(dlerror());
    const auto version = reinterpret_cast<int (*)()>(dlsym(library_, "consistency_abi_version"));
    if (version == nullptr)
      throw CannotTest(
          "the library does not export consistency_abi_version. See consistency/plugin.h");
    if (version() > CONSISTENCY_ABI_VERSION)
      throw CannotTest("the plug-in is for a later version of consistency-check");
  }

  /// Whether it is a `source` context's library.
  bool is_glued() const { return dlsym(library_, "consistency_glued") != nullptr; }

  /// A glued library's functions have the default names, whatever the spec calls them.
  ConsistencyFunction function_for(const Job& job) const {
    const std::string name =
        job.symbol.empty() || is_glued() ? "consistency_" + job.action : job.symbol;
    void* const function = dlsym(library_, name.c_str());
    if (function == nullptr && !job.symbol.empty())
      throw CannotTest("the library does not export " + name);
    return reinterpret_cast<ConsistencyFunction>(function);
  }

  void answer(Job& job, Seed schedule) {
    const ConsistencyFunction function = function_for(job);
    if (function == nullptr) {
      if (job.action == "setup") return reply({});
      return refuse("the library does not export consistency_" + job.action);
    }
    std::array<char, 1024> message{};
    int status = CONSISTENCY_OK;
    const auto call_on = [&](const std::vector<std::byte*>& addresses, void* stream) {
      ConsistencyCall call = job.call(addresses, device_ == "cpu" ? kDLCPU : kDLCUDA,
                                      {message.data(), message.size() - 1});
      call.stream = stream;
      status = function(&call);
    };
    const auto call_in = [&](std::byte* block) {
      std::vector<std::byte*> addresses;
      for (const Job::Tensor& tensor : job.tensors)
        addresses.push_back(block + tensor.start + tensor.lead);
      call_on(addresses, nullptr);
    };
    map(job.bytes);
    std::string answered;
    if (simulator_) {
      answered = simulator_->run(job, memory_.data(), schedule, call_on);
    } else if (gpu_) {
      gpu_->execute(memory_.first(job.bytes), schedule, call_in);
    } else {
      call_in(memory_.data());
    }

    const std::string note = message.data();
    if (status == CONSISTENCY_OK)
      return reply(is_glued() ? cuda::checks::with_note(answered, note) : answered);
    const std::string reason =
        note.empty() ? "the plug-in returned " + std::to_string(status) : note;
    if (status == CONSISTENCY_UNSUPPORTED) return refuse(reason);
    // An error that the kernel left to CUDA is none that its caller would have seen.
    if (is_glued() && note.starts_with("CUDA reported")) throw KernelFault(reason);
    reply(cuda::checks::declined_reply(reason));
  }

  void map(std::size_t bytes) {
    if (bytes <= memory_.size()) return;
    if (!memory_.empty()) munmap(memory_.data(), memory_.size());
    void* const start =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, external::memory_number, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    memory_ = {static_cast<std::byte*>(start), bytes};
  }

  const char* path_;
  const char* runtime_;
  std::string device_;
  void* library_ = nullptr;
  std::unique_ptr<Device> gpu_;
  std::unique_ptr<Simulator> simulator_;
  std::span<std::byte> memory_;
  std::map<std::string, Job> jobs_;
};

}  // namespace
}  // namespace consistency::worker

// NOLINTNEXTLINE(bugprone-exception-escape): the parent reports a worker that dies in a handler.
int main(int argc, char** argv) try {
  using namespace consistency;
  if (argc != 3 && argc != 4) return 2;
  worker::PluginHost host(argv[1], argv[2], argv[3]);
  host.serve();
  _exit(0);
} catch (const consistency::KernelFault& fault) {
  consistency::cuda::checks::end_with_fault(consistency::external::socket_number, fault);
} catch (const std::exception& error) {
  consistency::cuda::checks::end_with_refusal(consistency::external::socket_number, error.what());
}
