#pragma once

#include <functional>
#include <variant>

#include "libconsistency/core/tensor.hpp"
#include "libconsistency/random/counter_stream.hpp"

namespace consistency {

struct Normal {
  double mean = 0;
  double deviation = 1;
};

struct Uniform {
  double low = 0;
  double high = 1;
};

/// Whole numbers from `low` up to, not including, `high`.
struct Integer {
  Index low = 0;
  Index high = 10;
};

struct Boolean {
  double chance = 0.5;  ///< The probability of true.
};

struct Arange {
  double start = 0;
  double step = 1;
};

struct Constant {
  double value = 0;
};

/// Rows of (image, x1, y1, x2, y2). Centres and sizes are uniform, so boxes overhang the border.
struct Boxes {
  Index images = 1;
  double height = 1;
  double width = 1;
};

/// Values that the spec or a file holds.
struct Given {
  SharedTensor tensor;
};

/// Values like those of a real tensor. Its zeros, infinities and NaNs stay in their places, since
/// they usually are masks or padding. The others are drawn from among its own, and from between
/// them.
struct Like {
  SharedTensor tensor;
  std::shared_ptr<const std::vector<double>> sorted_values;

  explicit Like(SharedTensor example);
};

/// The codes of a small float type, spread over its range as quantised normal data is.
struct FloatCodes {
  DType dtype;
};

/// The bytes of blocks that hold their own scales, as ggml's do.
struct BlockBytes {
  Index length;
  std::vector<std::pair<Index, Uniform>> scales;  ///< Where each f16 lies, and its range.
  bool avoids_0x80 = false;                       ///< No quantiser writes the code -128.
};

using Distribution = std::variant<Normal, Uniform, Integer, Boolean, Arange, Constant, Boxes, Given,
                                  Like, FloatCodes, BlockBytes>;

/// What to draw for a tensor of which only the dtype is known.
Distribution usual_distribution(DType dtype);

/// Whether a draw depends on the seed.
bool is_random(const Distribution& distribution);

/// One draw, in f64 unless the values were given in another type.
SharedTensor draw(const Distribution& distribution, const Shape& shape, RandomStream& stream);

/// Replaces each value of a draw. It is called on them in order, and may keep count.
using ValueEdit = std::function<double(double)>;

/// `drawn` itself where `edit` is null.
SharedTensor edited(const SharedTensor& drawn, const ValueEdit& edit);

/// The values of `draw`, edited and then rounded to `dtype`, without ever holding them all in f64.
SharedTensor draw_as(DType dtype, const Distribution& distribution, const Shape& shape,
                     CounterStream& stream, const ValueEdit& edit = nullptr);

}  // namespace consistency
