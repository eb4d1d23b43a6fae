#include "ops/common/cpu.hpp"

#include "ops/common/gemm.hpp"
#include "ops/quantize/quantization.hpp"

namespace consistency::ops::quantize {
namespace {

using namespace cpu;

template <class A>
std::vector<A> elements_of(const View& view) {
  std::vector<A> elements(view.size);
  if (view) convert(view, {elements.data(), dtype_of<A>, view.size});
  return elements;
}

template <class A>
void store(std::vector<A>& elements, const View& view) {
  if (view) convert({elements.data(), dtype_of<A>, view.size}, view);
}

/// One operand, with its codes and scales in the type that the kernel computes in.
template <class A>
class Codes {
 public:
  Codes(const Quantization& q, const Call& call)
      : q_(q),
        ggml_(q.format.ggml),
        scales_(elements_of<A>(call.inputs[q.ports.scale])),
        zero_points_(elements_of<A>(call.inputs[q.ports.zero_point])) {
    const View& data = call.inputs[q.ports.codes];
    if (const View& global = call.inputs[q.ports.global_scale])
      global_scale_ = elements_of<A>(global).front();
    scales_.resize(q.blocks.count(), 1);
    zero_points_.resize(q.blocks.count());
    if (ggml_ != nullptr && !q.is_written) {
      bytes_.assign(data.as<std::uint8_t>(), data.as<std::uint8_t>() + data.size);
      return;
    }
    codes_ = elements_of<A>(data);
    if (ggml_ != nullptr) bytes_.resize(q.blocks.count() * ggml_->bytes);
    for (Index block = 0; q.is_written && block < q.blocks.count(); ++block)
      ggml_ != nullptr ? quantize_for_ggml(block) : quantize(block);
  }

  void write(const Call& call) {
    if (ggml_ != nullptr) {
      std::ranges::copy(bytes_, call.results[0].as<std::uint8_t>());
      return;
    }
    store(codes_, call.results[data_ports.codes]);
    store(scales_, call.results[data_ports.scale]);
    store(zero_points_, call.results[data_ports.zero_point]);
  }

  std::vector<A> values() && {
    codes_.resize(element_count(q_.blocks.shape));
    for (Index block = 0; block < q_.blocks.count(); ++block) {
      q_.blocks.for_each_run(block, [&](Index first, Index length) {
        for (Index i = first; i < first + length; ++i)
          codes_[i] = ggml_ != nullptr
                          ? ggml_value(block, i - first)
                          : (codes_[i] - zero_points_[block]) * (scales_[block] * global_scale_);
      });
    }
    return std::move(codes_);
  }

 private:
  static A rounded(DType dtype, double value) { return static_cast<A>(stored_value(dtype, value)); }

  template <class Visit>
  void for_each_in(Index block, const Visit& visit) {
    q_.blocks.for_each_run(block, [&](Index first, Index length) {
      std::for_each_n(codes_.begin() + first, length, visit);
    });
  }

  A scale_for(A largest) const {
    const auto least = static_cast<A>(q_.min_scale);
    const A step = std::max(largest / static_cast<A>(q_.limit) / global_scale_, least);
    if (q_.format.scales == DType::e4m3) return rounded(DType::e4m3, std::min<A>(step, 448));
    if (q_.format.scales != DType::e8m0) return step;
    const FloatFormat codes = format_of(q_.format.codes.value());
    int exponent = 0;
    if (q_.scale_rounding == "ceil") {
      const A fraction = std::frexp(largest / static_cast<A>(q_.limit), &exponent);
      exponent -= fraction == A{0.5} ? 1 : 0;
    } else {
      const A fraction = std::frexp(largest, &exponent);
      const bool rounds_up =
          q_.scale_rounding == "even" && fraction >= 1 - codes.unit_roundoff() / 2;
      exponent += (rounds_up ? 0 : -1) - codes.max_exponent;
    }
    return std::ldexp(
        A{1}, std::clamp(std::max(largest > 0 ? exponent : -127, std::ilogb(least)), -127, 127));
  }

  void quantize(Index block) {
    const auto lowest = static_cast<A>(q_.lowest), highest = static_cast<A>(q_.highest);
    A low = 0, high = 0;
    for_each_in(block, [&](A x) {
      low = std::min(low, x);
      high = std::max(high, x);
    });
    A &scale = scales_[block], &zero_point = zero_points_[block];
    if (q_.computes_scales && q_.is_asymmetric) {
      scale = std::max((high - low) / (highest - lowest), static_cast<A>(q_.min_scale));
      zero_point = scale > 0 ? std::clamp(std::rint(lowest - low / scale), lowest, highest) : 0;
    } else if (q_.computes_scales) {
      scale = scale_for(std::max(high, -low));
    }
    const A step = scale * global_scale_;
    for_each_in(block, [&](A& x) {
      const A scaled = (step != 0 ? x / step : 0) + zero_point;
      x = rounded(q_.format.codes.value(), std::clamp(scaled, lowest, highest));
    });
  }

  void quantize_for_ggml(Index block) {
    const std::span values = std::span(codes_).subspan(block * ggml_->length, ggml_->length);
    const std::span bytes = std::span(bytes_).subspan(block * ggml_->bytes, ggml_->bytes);
    const auto [low, high] = std::ranges::minmax(values);
    const A extreme = std::ranges::max(values, {}, [](A x) { return std::abs(x); });
    const bool has_minimum = ggml_->m_at != GgmlType::absent;
    const A top = ggml_->highest_code(), zero = ggml_->zero, offset = has_minimum ? low : 0;
    const A step = has_minimum ? (high - low) / top
                   : zero == 0 ? std::abs(extreme) / top
                               : extreme / -zero;
    GgmlType::put_half(bytes, ggml_->d_at, bits_of_value(DType::f16, step));
    if (has_minimum) GgmlType::put_half(bytes, ggml_->m_at, bits_of_value(DType::f16, low));
    for (Index k = 0; const A x : values) {
      const A code = std::round((step != 0 ? (x - offset) / step : 0) + zero);
      ggml_->put_code(bytes, k++,
                      static_cast<int>(std::fmin(std::fmax(code, ggml_->lowest_code()), top)));
    }
  }

  A ggml_value(Index block, Index k) const {
    const GgmlType::Bytes bytes = std::span(bytes_).subspan(block * ggml_->bytes, ggml_->bytes);
    const auto half = [&](Index place) {
      return static_cast<A>(std::bit_cast<F16>(GgmlType::half_at(bytes, place)));
    };
    const A value =
        half(ggml_->d_at) * ggml_->sub_scale(bytes, k) * (ggml_->code(bytes, k) - ggml_->zero);
    return ggml_->m_at == GgmlType::absent
               ? value
               : value + half(ggml_->m_at) * ggml_->sub_offset(bytes, k);
  }

  const Quantization& q_;
  const GgmlType* ggml_;
  std::vector<A> codes_, scales_, zero_points_;
  std::vector<std::uint8_t> bytes_;
  A global_scale_ = 1;
};

template <class A>
class Conversion final : public Kernel {
 public:
  explicit Conversion(const Node& node) : q_(node, data_ports) {}

  void forward(const Call& call) const override {
    Codes<A> codes(q_, call);
    if (q_.is_written) return codes.write(call);
    std::vector<A> values = std::move(codes).values();
    store(values, call.results[0]);
  }

 private:
  Quantization q_;
};

template <class A>
class DequantizingProduct final : public Kernel {
 public:
  explicit DequantizingProduct(const Node& node) : product_(node) {}

  void forward(const Call& call) const override {
    const auto& [a, b, is_transposed, rows, columns, depth] = product_;
    const std::vector<A> left = Codes<A>(a, call).values(), right = Codes<A>(b, call).values();
    const In<A> bias(call.inputs[bias_port]);
    Out<A> output(call.results[0]);
    for (Index row = 0; bias && row < rows; ++row)
      std::copy_n(bias.data(), columns, output.data() + row * columns);
    gemm<A>(rows, columns, depth, {left.data(), depth},
            {right.data(), is_transposed ? 1 : columns, is_transposed ? depth : 1},
            {output.data(), columns});
  }

 private:
  Product product_;
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<Conversion>("quantize");
  kernels.add<Conversion>("dequantize");
  kernels.add<DequantizingProduct>("scaled_matmul");
}

}  // namespace consistency::ops::quantize
