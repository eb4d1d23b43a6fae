#include "ops/common/windows.hpp"

#include <fmt/format.h>

namespace consistency::ops {

Pair Windows::positions_on(const Node& node, int port, bool ceil_mode) const {
  const Pair image = Images(node, port).size;
  const auto span = [&](Index Pair::*axis) { return dilation.*axis * (kernel.*axis - 1) + 1; };
  const auto along = [&](Index Pair::*axis) -> Index {
    const Index spare =
        image.*axis + 2 * (padding.*axis) - span(axis) + (ceil_mode ? stride.*axis - 1 : 0);
    if (spare < 0) return 0;
    const Index last = spare / stride.*axis;
    return ceil_mode && last * stride.*axis >= image.*axis + padding.*axis ? last : last + 1;
  };
  const Pair positions{along(&Pair::h), along(&Pair::w)};
  if (positions.h == 0 || positions.w == 0) {
    node.reject(port,
                fmt::format("with its padding it must be at least {} by {}, the dilated kernel",
                            span(&Pair::h), span(&Pair::w)));
  }
  return positions;
}

}  // namespace consistency::ops
