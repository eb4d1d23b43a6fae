#include "cuda/translated/watched_device.hpp"

#include <fmt/format.h>

namespace consistency::cuda::checks {

void WatchedDevice::access(const void* address, std::size_t size, Access::Kind kind,
                           const void* code, bool is_signal) {
  if (size == 0) return;
  Region* const region = memory.region_near(address);
  const char* const verb = kind < Access::Kind::write ? "reads" : "writes";
  if (!watcher.is_in_kernel()) {
    if (region == nullptr || region->space == Region::Space::managed) return;
    watcher.fail("host_access",
                 fmt::format("host code {} {} at {}, but that is in the device's memory", verb,
                             region->element_text(region->offset_of(address)), source_line(code)));
  }
  const unsigned thread = sim::current_thread();
  if (region == nullptr) {
    if (kind >= Access::Kind::write) watcher.leave_thread();
    if (is_signal) watcher.signal_unwatched(thread);
    if (std::ranges::find(host_arguments, address) == host_arguments.end()) return;
    watcher.fail_thread(
        "host_access", thread,
        fmt::format("{} through an argument at {}, but that points to the host's memory", verb,
                    source_line(code)));
  }
  if (region->space == Region::Space::shared && region->last_launch < launches)
    count_shared(*region);
  if (!(watcher.*(is_signal ? &Watcher::signal : &Watcher::access))(
          *region, region->offset_of(address), size, thread, kind, code))
    watcher.refuse("out_of_bounds can be waived only where nvcc compiles the kernel");
}

void WatchedDevice::count_shared(Region& region) {
  region.last_launch = launches;
  static_shared_bytes += region.bytes;
  if (static_shared_bytes <= static_shared_limit) return;
  watcher.fail("invalid_launch",
               fmt::format("a device would refuse {}: its __shared__ variables take {} bytes, and "
                           "there is room for {}",
                           watcher.kernel, static_shared_bytes, static_shared_limit));
}

}  // namespace consistency::cuda::checks
