#include "cuda/runtime/device.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "cuda/checks/replies.hpp"
#include "libconsistency/core/text.hpp"

namespace consistency::cuda::runtime {
namespace {

/// `simulate` reads the file, since the program may not pass on a child's words or exit code.
void tell(const std::string& message, int exit_code) {
  const char* const log = std::getenv("CONSISTENCY_SIMULATE_LOG");
  if (log == nullptr) return fmt::print(stderr, "consistency-check: {}\n", printable(message));
  std::ofstream(log, std::ios::app) << fmt::format("{} {}\n", exit_code, printable(message));
}

[[noreturn]] void end_program(const std::string& message, int exit_code) {
  std::fflush(nullptr);
  tell(message, exit_code);
  _exit(exit_code);
}

void on_fault(const KernelFault& fault) {
  if (const std::optional<int> socket = Device::get().socket)
    checks::end_with_fault(*socket, fault);
  end_program(fmt::format("defect ({}): {}.", fault.guard, fault.what()), 1);
}

void on_refusal(const std::string& reason) {
  if (const std::optional<int> socket = Device::get().socket)
    checks::end_with_refusal(*socket, reason);
  end_program(reason + ".", 3);
}

struct sigaction earlier_handler;

void on_bad_address(int signal, siginfo_t* fault, void* /*context*/) {
  Device& device = Device::get();
  const Region* const region = device.memory.region_near(fault->si_addr);
  if (region == nullptr) {
    sigaction(signal, &earlier_handler, nullptr);
    if (fault->si_code <= 0) raise(signal);
    return;
  }
  const bool is_hidden = region->space != Region::Space::managed;
  device.watcher.fail(is_hidden ? "host_access" : "out_of_bounds",
                      fmt::format("host code touches {} at {}, but that is {}",
                                  region->element_text(region->offset_of(fault->si_addr)),
                                  caller()(), is_hidden ? "in the device's memory" : "outside it"));
}

bool is_in_this_library(const void* code) {
  Dl_info own{}, other{};
  dladdr(reinterpret_cast<const void*>(&on_fault), &own);
  return dladdr(code, &other) != 0 && other.dli_fbase == own.dli_fbase;
}

}  // namespace

Device& Device::get() {
  static auto* const device = new Device();
  return *device;
}

Device::Device() : Machine{chosen_architecture(), checks::Watcher({on_fault, on_refusal})} {
  watcher.streams.create(reinterpret_cast<Streams::Id>(cudaStreamPerThread),
                         "the thread's default stream", true);
  if (const char* const given = std::getenv("CONSISTENCY_SCHEDULE"))
    seed = std::strtoull(given, nullptr, 10);
  struct sigaction handler {};
  handler.sa_sigaction = on_bad_address;
  handler.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &handler, &earlier_handler);
  std::atexit([] {
    for (const std::string& note : get().socket ? Names() : get().notes())
      tell("the program " + note + ".", 0);
  });
}

Streams::Id Device::id_of(cudaStream_t stream) const {
  const Streams::Id id =
      stream == cudaStreamLegacy ? Streams::legacy : reinterpret_cast<Streams::Id>(stream);
  require(watcher.streams.takes_work(id), cudaErrorInvalidResourceHandle);
  return id;
}

cudaStream_t Device::make_stream(std::string name, bool is_blocking) {
  watcher.streams.create(last_stream_ += 0x10, std::move(name), is_blocking);
  return std::bit_cast<cudaStream_t>(last_stream_);
}

void Device::enqueue(cudaStream_t stream, Description work) {
  watcher.streams.enqueue(id_of(stream), {std::move(work)});
}

void Device::wait_for(cudaStream_t stream) {
  watcher.streams.make_host_wait(watcher.streams.record(id_of(stream)));
}

std::byte* Device::transferred(const void* pointer, std::size_t bytes, bool is_written) {
  Region* const region = memory.region_near(pointer);
  if (region == nullptr) {
    require(pointer != nullptr || bytes == 0);
    return static_cast<std::byte*>(const_cast<void*>(pointer));
  }
  watcher.transfer(*region, region->offset_of(pointer), bytes, is_written);
  return region->start + region->offset_of(pointer);
}

bool Device::is_device_memory(const void* pointer) const {
  return memory.region_near(pointer) != nullptr;
}

Names Device::notes() const {
  Names all(watcher.notes.begin(), watcher.notes.end());
  if (!tf32_site.empty()) all.push_back("ran TF32 products, at " + tf32_site);
  return all;
}

void Device::forget_notes() {
  watcher.forget_notes();
  tf32_site.clear();
  took_fast_math = false;
}

Description caller() {
  std::vector<void*> frames(12);
  frames.resize(backtrace(frames.data(), static_cast<int>(frames.size())));
  return [frames] {
    for (const void* frame : frames) {
      const std::string line = is_in_this_library(frame) ? "" : checks::source_line(frame);
      if (line.find(':') != std::string::npos) return line;
    }
    return std::string("an unknown line");
  };
}

Description described(const char* what) {
  return [what, site = caller()] { return fmt::format("{} at {}", what, site()); };
}

cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

cudaError_t guarded(const std::function<void(Device&)>& body) {
  Device& device = Device::get();
  const std::scoped_lock lock(device.mutex);
  try {
    body(device);
    return cudaSuccess;
  } catch (const cudaError_t error) {
    return last_error() = error;
  } catch (const std::bad_alloc&) {
    device.watcher.refuse("the machine has too little memory for the simulator");
  } catch (const std::exception& error) {
    device.watcher.refuse(fmt::format("the simulator cannot run this kernel: {}", error.what()));
  }
}

void launch(Device& device, const ptx::Kernel& kernel, const Configuration& configuration,
            void* const* arguments) {
  const auto& [grid, block, shared_bytes, stream, site, is_cooperative] = configuration;
  ptx::Launch launch{device,
                     kernel,
                     {grid.x, grid.y, grid.z},
                     {block.x, block.y, block.z},
                     shared_bytes,
                     pack_parameters(kernel, arguments)};
  Region* barrier = nullptr;
  if (is_cooperative) {
    require(launch.grid.volume() <= Architecture::max_resident_blocks,
            cudaErrorCooperativeLaunchTooLarge);
    barrier = device.memory.allocate({"the grid's barrier", Region::Space::global, 4}, 8);
    require(barrier != nullptr, cudaErrorMemoryAllocation);
    std::fill_n(barrier->start, barrier->bytes, std::byte{0});
    launch.grid_barrier = barrier->address;
  }
  device.enqueue(stream, [name = kernel.name] { return name; });
  sim::seed_schedule(sim::Shuffler::splitmix64(device.seed));
  run_grid(std::move(launch), site);
  if (barrier != nullptr) device.memory.release(*barrier);
}

}  // namespace consistency::cuda::runtime
