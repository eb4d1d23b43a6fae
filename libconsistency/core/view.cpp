#include "libconsistency/core/view.hpp"

#include <algorithm>

namespace consistency {

void convert(const View& from, const View& to) {
  with_type(from.dtype, [&]<class From>(From) {
    with_type(to.dtype, [&]<class To>(To) {
      const From* source = from.as<From>();
      if constexpr (std::is_same_v<From, To>) {
        std::copy_n(source, from.size, to.as<To>());
      } else {
        std::transform(source, source + from.size, to.as<To>(),
                       [](From element) { return static_cast<To>(static_cast<double>(element)); });
      }
    });
  });
}

}  // namespace consistency
