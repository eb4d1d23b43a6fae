// Kernels are compiled with -fsanitize=thread,alignment and linked to these, in place of the
// sanitizers' own libraries. The compiler then reports each access before it is made.

#include <cstring>

#include "cuda/translated/watched_device.hpp"

using consistency::cuda::checks::WatchedDevice;
using Kind = consistency::cuda::sim::Access::Kind;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the compiler's names
#define HOOK(name, size, kind)                                                        \
  void name(const void* address) {                                                    \
    WatchedDevice::current->access(address, size, kind, __builtin_return_address(0)); \
  }
#define HOOKS(size)                                           \
  HOOK(__tsan_read##size, size, Kind::read)                   \
  HOOK(__tsan_write##size, size, Kind::write)                 \
  HOOK(__tsan_unaligned_read##size, size, Kind::read)         \
  HOOK(__tsan_unaligned_write##size, size, Kind::write)       \
  HOOK(__tsan_volatile_read##size, size, Kind::volatile_read) \
  HOOK(__tsan_volatile_write##size, size, Kind::write)

// Atomics in the standard library, such as a static's guard, are host code and are not watched.
#define ATOMICS(bits)                                                                             \
  std::uint##bits##_t __tsan_atomic##bits##_load(const std::uint##bits##_t* at, int /*order*/) {  \
    return __atomic_load_n(at, __ATOMIC_SEQ_CST);                                                 \
  }                                                                                               \
  void __tsan_atomic##bits##_store(std::uint##bits##_t* at, std::uint##bits##_t value,            \
                                   int /*order*/) {                                               \
    __atomic_store_n(at, value, __ATOMIC_SEQ_CST);                                                \
  }                                                                                               \
  std::uint##bits##_t __tsan_atomic##bits##_fetch_add(std::uint##bits##_t* at,                    \
                                                      std::uint##bits##_t value, int /*order*/) { \
    return __atomic_fetch_add(at, value, __ATOMIC_SEQ_CST);                                       \
  }

extern "C" {

HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)
// NOLINTBEGIN(readability-non-const-parameter): the builtins do write through them
ATOMICS(8)
ATOMICS(32)
ATOMICS(64)
// NOLINTEND(readability-non-const-parameter)

void __tsan_init() {}
void __tsan_vptr_update(void* /*address*/, void* /*table*/) {}

void __tsan_read_range(const void* address, std::size_t size) {
  WatchedDevice::current->access(address, size, Kind::read, __builtin_return_address(0));
}

void __tsan_write_range(const void* address, std::size_t size) {
  WatchedDevice::current->access(address, size, Kind::write, __builtin_return_address(0));
}

void* __wrap_memcpy(void* to, const void* from, std::size_t size) {
  WatchedDevice::current->access(to, size, Kind::write, __builtin_return_address(0));
  WatchedDevice::current->access(from, size, Kind::read, __builtin_return_address(0));
  return std::memmove(to, from, size);
}

void* __wrap_memset(void* to, int byte, std::size_t size) {
  WatchedDevice::current->access(to, size, Kind::write, __builtin_return_address(0));
  return std::memset(to, byte, size);
}

/// The layout of UBSan's own record. The handler below has a `__wrap_` name, so that a build of
/// this program with UBSan keeps the real one.
struct TypeMismatch {
  const char* file;
  std::uint32_t line, column;
  const void* type;
  unsigned char log_alignment;
};

/// A device saturates, and x86 does not.
void __wrap___ubsan_handle_float_cast_overflow(const TypeMismatch* where,
                                               std::uintptr_t /*value*/) {
  if (WatchedDevice::current->watcher.is_in_kernel())
    consistency::cuda::checks::unsupported("a conversion that overflows an integer without nvcc",
                                           {where->file, static_cast<int>(where->line)});
}

void __wrap___ubsan_handle_type_mismatch_v1(const TypeMismatch* where, const void* address) {
  const WatchedDevice& device = *WatchedDevice::current;
  if (!device.watcher.is_in_kernel()) return;
  const auto* const region = device.memory.region_near(address);
  device.watcher.misaligned(
      region, region == nullptr ? 0 : region->offset_of(address),
      consistency::cuda::sim::current_thread(), std::size_t{1} << where->log_alignment,
      consistency::cuda::sim::site_text({where->file, static_cast<int>(where->line)}));
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
