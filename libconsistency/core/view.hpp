#pragma once

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/core/shape.hpp"

namespace consistency {

/// Borrowed, contiguous elements, on the host or on a device. False where a tensor is absent.
struct View {
  void* data = nullptr;
  DType dtype = DType::f32;
  Index size = 0;

  explicit operator bool() const { return data != nullptr; }
  std::size_t bytes() const { return static_cast<std::size_t>(size) * size_of(dtype); }

  View part(Index first, Index end) const {
    return {as<std::byte>() + static_cast<std::size_t>(first) * size_of(dtype), dtype, end - first};
  }

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

/// Copies host elements, rounding each once where `to` is the narrower type.
void convert(const View& from, const View& to);

/// Whether `to` holds the very bits that `convert` would put there.
bool is_converted(const View& from, const View& to);

}  // namespace consistency
