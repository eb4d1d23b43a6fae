#include "libconsistency/core/view.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include <atomic>
#include <boost/integer.hpp>
#include "libconsistency/core/parallel.hpp"

namespace consistency {
namespace {

void convert_piece(const View& from, const View& to);

bool is_wide(const View& view) { return view.dtype == DType::f32 || view.dtype == DType::f64; }

/// Calls `body(from, to, count)` with typed pointers to the two arrays. Where neither is f32 or
/// f64, `from` is widened first, which spares compiling every pair of types.
template <class Body>
bool with_elements(const View& from, const View& to, const Body& body) {
  if (!is_wide(from) && !is_wide(to)) {
    std::vector<double> wide(from.size);
    convert_piece(from, {wide.data(), DType::f64, from.size});
    return with_elements({wide.data(), DType::f64, from.size}, to, body);
  }
  return with_type(from.dtype, [&]<class From>(From) {
    return with_type(to.dtype, [&]<class To>(To) {
      if constexpr (std::is_floating_point_v<From> || std::is_floating_point_v<To>) {
        const auto loop = [&body, source = from.as<const From>(), target = to.as<To>(),
                           count = from.size] { return body(source, target, count); };
        if constexpr (sizeof(From) > 1 && sizeof(To) > 1) return vectorised(loop);
        return loop();
      }
      return false;
    });
  });
}

template <class To, class From>
To rounded_once(From element) {
  return static_cast<To>(static_cast<double>(element));
}

void convert_piece(const View& from, const View& to) {
  if (from.dtype == to.dtype) {
    std::copy_n(from.as<std::byte>(), from.bytes(), to.as<std::byte>());
    return;
  }
  with_elements(from, to, []<class To>(const auto* source, To* target, Index count) {
    for (Index i = 0; i < count; ++i) target[i] = rounded_once<To>(source[i]);
    return true;
  });
}

bool is_converted_piece(const View& from, const View& to) {
  if (from.dtype == to.dtype)
    return from.size == 0 || std::memcmp(from.data, to.data, from.bytes()) == 0;
  return with_elements(from, to, []<class To>(const auto* source, const To* target, Index count) {
    using Bits = typename boost::uint_t<8 * sizeof(To)>::exact;
    Bits differences = 0;
    for (Index i = 0; i < count; ++i)
      differences |=
          std::bit_cast<Bits>(target[i]) ^ std::bit_cast<Bits>(rounded_once<To>(source[i]));
    return differences == 0;
  });
}

}  // namespace

void convert(const View& from, const View& to) {
  in_parallel(from.size, light_grain, [&](Index first, Index end) {
    convert_piece(from.part(first, end), to.part(first, end));
  });
}

bool is_converted(const View& from, const View& to) {
  std::atomic<bool> is_same = true;
  in_parallel(from.size, light_grain, [&](Index first, Index end) {
    if (!is_converted_piece(from.part(first, end), to.part(first, end))) is_same = false;
  });
  return is_same;
}

}  // namespace consistency
