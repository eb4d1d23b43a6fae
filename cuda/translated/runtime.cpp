#include "cuda/translated/runtime.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstring>
#include <limits>

#include "cuda/checks/watcher.hpp"
#include "cuda/translated/watched_device.hpp"
#include "libconsistency/core/architecture.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace consistency::cuda::checks {
namespace {

WatchedDevice& device() { return *WatchedDevice::current; }

Region& dynamic_region() {
  Region*& region = device().dynamic_shared;
  if (region == nullptr)
    region = device().memory.allocate({"the dynamic shared memory", Region::Space::shared, 1},
                                      shared_bytes_on_request());
  if (region == nullptr) throw std::bad_alloc();
  region->last_launch = std::numeric_limits<std::uint64_t>::max();
  return *region;
}

/// A kernel whose address is not known gets the benefit of the doubt.
std::size_t dynamic_shared_limit(const void* kernel) {
  std::size_t limit = shared_bytes;
  for (const auto& [raised, bytes] : device().dynamic_shared_limits) {
    if (raised == kernel) return bytes;
    if (kernel == nullptr) limit = std::max(limit, bytes);
  }
  return limit;
}

/// As nvcc's -ftz does, while this object lives.
class FlushingSubnormals {
 public:
#ifdef __x86_64__
  explicit FlushingSubnormals(bool is_on) { _mm_setcsr(before_ | (is_on ? 0x8040 : 0)); }
  ~FlushingSubnormals() { _mm_setcsr(before_); }

 private:
  unsigned before_ = _mm_getcsr();
#else
  explicit FlushingSubnormals(bool /*is_on*/) {}
#endif
};

/// Translated code has one stream.
void check_transfer(const char* function, const void* address, std::size_t bytes,
                    const void* code) {
  Region* const region = device().memory.region_near(address);
  if (region == nullptr) return;
  Watcher& watcher = device().watcher;
  watcher.streams.enqueue(Streams::legacy,
                          {[=] { return fmt::format("{} at {}", function, source_line(code)); }});
  watcher.transfer(*region, region->offset_of(address), bytes, false);
}

}  // namespace

void note_argument(const void* pointer) {
  // An address inside a loaded library may be a __device__ variable, so it is allowed.
  Dl_info library;
  if (pointer != nullptr && device().memory.region_near(pointer) == nullptr &&
      dladdr(pointer, &library) == 0)
    device().host_arguments.push_back(pointer);
}

void launch(const char* kernel, const void* address, sim::Site site, sim::Dim3 grid,
            sim::Dim3 block, std::size_t dynamic_shared_bytes, bool flushes_subnormals,
            sim::ThreadBody body) {
  Watcher& watcher = device().watcher;
  if (watcher.is_in_kernel()) unsupported("a launch from inside a kernel", site);
  watcher.kernel = kernel;
  device().launch_site = sim::site_text(site);
  const std::size_t limit = dynamic_shared_limit(address);
  if (dynamic_shared_bytes > limit) {
    watcher.fail(
        "invalid_launch",
        fmt::format("a device would refuse {} at {}: it asks for {} bytes of shared memory, "
                    "and may have {}. cudaFuncSetAttribute raises that for one kernel, up to {}",
                    kernel, device().launch_site, dynamic_shared_bytes, limit,
                    shared_bytes_on_request()));
  }
  dynamic_region().bytes = dynamic_shared_bytes;
  ++device().launches;
  device().static_shared_bytes = 0;
  device().static_shared_limit =
      limit > shared_bytes ? shared_bytes : shared_bytes - dynamic_shared_bytes;

  const FlushingSubnormals flushing(flushes_subnormals);
  try {
    sim::run_grid(grid, block, body, &watcher);
  } catch (const KernelFault& fault) {
    watcher.fail(fault.guard, fmt::format("in {}, launched at {}, {}", kernel, device().launch_site,
                                          fault.what()));
  }
  device().host_arguments.clear();
}

void check_launch_bounds(unsigned max_threads) {
  if (sim::blockDim.volume() <= max_threads) return;
  device().watcher.fail(
      "invalid_launch",
      fmt::format("a device would refuse {} at {}: its blocks have {} threads, and its "
                  "__launch_bounds__ allow {}",
                  device().watcher.kernel, device().launch_site, sim::blockDim.volume(),
                  max_threads));
}

std::size_t shared_bytes_on_request() { return chosen_architecture().max_shared_bytes; }

bool allow_dynamic_shared(const void* kernel, std::size_t bytes) {
  if (bytes > shared_bytes_on_request()) return false;
  device().dynamic_shared_limits[kernel] = bytes;
  return true;
}

void* shared_variable(const char* name, std::size_t bytes, std::size_t element_bytes) {
  const Region* const region =
      device().memory.allocate({name, Region::Space::shared, element_bytes}, bytes);
  if (region == nullptr)
    device().watcher.refuse("the simulator has no room for more shared variables");
  return region->start;
}

void* dynamic_shared(const char* name, std::size_t element_bytes) {
  Region& region = dynamic_region();
  if (region.name != name) region.name = name;
  region.element_bytes = element_bytes;
  return region.start;
}

void* allocate_global(std::size_t bytes, bool is_managed) {
  const Region* const region =
      device().memory.allocate({"an allocation of cudaMalloc",
                                is_managed ? Region::Space::managed : Region::Space::global, 1},
                               bytes);
  return region == nullptr ? nullptr : region->start;
}

bool free_global(void* address) {
  Region* const region = device().memory.region_near(address);
  if (region == nullptr || region->start != address || region->space == Region::Space::freed)
    return address == nullptr;
  device().memory.release(*region);
  return true;
}

void copy(void* to, const void* from, std::size_t bytes) {
  for (const void* address : {static_cast<const void*>(to), from})
    check_transfer("cudaMemcpy", address, bytes, __builtin_return_address(0));
  if (bytes > 0) std::memmove(to, from, bytes);
}

void fill(void* to, int byte, std::size_t bytes) {
  check_transfer("cudaMemset", to, bytes, __builtin_return_address(0));
  if (bytes > 0) std::memset(to, byte, bytes);
}

void note_atomic(const void* address, std::size_t bytes, bool is_integer, bool is_retried) {
  const Access::Kind kind = is_retried ? Access::Kind::retried_atomic : Access::Kind::atomic;
  device().access(address, bytes, kind, __builtin_return_address(0), is_integer);
}

bool is_shared(const void* address) {
  const Region* const region = device().memory.region_near(address);
  return region != nullptr && region->space == Region::Space::shared;
}

void trap(const char* what, sim::Site site) {
  const Watcher& watcher = device().watcher;
  watcher.fail("crashed", fmt::format("{}{} at {}",
                                      watcher.is_in_kernel() ? "in " + watcher.kernel + ", " : "",
                                      what, sim::site_text(site)));
}

void unsupported(const char* what, sim::Site site) {
  device().watcher.refuse(fmt::format("the simulator cannot run {}{}. It needs a device", what,
                                      site.file == nullptr ? "" : ", at " + sim::site_text(site)));
}

}  // namespace consistency::cuda::checks
