// A plug-in that runs oneDNN's CPU primitives.

#include <algorithm>
#include <limits>

#include "ops/adapters/onednn_session.hpp"

namespace consistency::adapters::onednn {
namespace {

using dnnl::algorithm;
using Operands = std::vector<Session::Operand>;

constexpr dnnl::prop_kind training = dnnl::prop_kind::forward_training;

memory::desc plain(const memory& held) {
  return Session::dense(dims_of(held.get_desc()), type_of(held.get_desc()));
}

/// The primitive then picks the layout that its fastest code needs.
memory::desc any(const memory& held) {
  return {dims_of(held.get_desc()), type_of(held.get_desc()), memory::format_tag::any};
}

/// `arguments` is a tuple. A backward primitive takes the forward one as its `hint`.
template <class Primitive>
typename Primitive::primitive_desc plan(const auto& arguments, const auto&... hint) {
  try {
    return describe<Primitive>(Session::engine(), arguments, hint...);
  } catch (const dnnl::error& error) {
    throw Unsupported(std::string("oneDNN has no such primitive for this dtype and ISA: ") +
                      error.what());
  }
}

void forward_only(const Session& s) {
  need(!s.is_backward(), "oneDNN has no backward pass for it");
}

void elementwise(Session& s) {
  static const std::map<std::string, algorithm> kinds{
      {"relu", algorithm::eltwise_relu},   {"gelu", algorithm::eltwise_gelu_erf},
      {"silu", algorithm::eltwise_swish},  {"sigmoid", algorithm::eltwise_logistic},
      {"tanh", algorithm::eltwise_tanh},   {"exp", algorithm::eltwise_exp},
      {"log", algorithm::eltwise_log},     {"sqrt", algorithm::eltwise_sqrt},
      {"rsqrt", algorithm::eltwise_pow},   {"abs", algorithm::eltwise_abs},
      {"round", algorithm::eltwise_round}, {"clamp", algorithm::eltwise_clip_v2}};
  const bool is_tanh_form = s.op() == "gelu" && s.text("approximate") == "tanh";
  const algorithm kind = is_tanh_form ? algorithm::eltwise_gelu_tanh : kinds.at(s.op());
  float alpha = s.op() == "silu" || s.op() == "rsqrt" ? 1 : 0;
  float beta = s.op() == "rsqrt" ? -0.5F : 0;
  if (s.op() == "clamp") {
    constexpr float none = std::numeric_limits<float>::infinity();
    alpha = s.is_set("min") ? static_cast<float>(s.real("min")) : -none;
    beta = s.is_set("max") ? static_cast<float>(s.real("max")) : none;
    need(alpha <= beta, "oneDNN clips only between ordered limits");
  }
  need(s.op() != "round" || (!s.is_backward() && s.type("data") == memory::data_type::f32),
       "oneDNN rounds only forward, in f32");
  const memory data = s.view("data");
  const auto forward = plan<dnnl::eltwise_forward>(std::tuple_cat(
      std::tuple(training, kind, plain(data)), since_3(plain(data)), std::tuple(alpha, beta)));
  if (!s.is_backward())
    return Session::run(forward, {{DNNL_ARG_SRC, data}, s.written(DNNL_ARG_DST, "output")});
  Session::run(
      plan<dnnl::eltwise_backward>(std::tuple_cat(std::tuple(kind, plain(data), plain(data)),
                                                  since_3(plain(data)), std::tuple(alpha, beta)),
                                   forward),
      {{DNNL_ARG_SRC, data},
       {DNNL_ARG_DIFF_DST, s.view("output.grad")},
       s.written(DNNL_ARG_DIFF_SRC, "data.grad")});
}

Sizes with_rank(Sizes shape, std::size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

void binary(Session& s) {
  static const std::map<std::string, algorithm> kinds{{"add", algorithm::binary_add},
                                                      {"sub", algorithm::binary_sub},
                                                      {"mul", algorithm::binary_mul},
                                                      {"div", algorithm::binary_div},
                                                      {"maximum", algorithm::binary_max}};
  forward_only(s);
  const std::size_t rank = std::max<std::size_t>(s.shape("output").size(), 1);
  const memory a = s.view("a", with_rank(s.shape("a"), rank));
  const memory b = s.view("b", with_rank(s.shape("b"), rank));
  const Session::Operand output = s.written(DNNL_ARG_DST, "output");
  Session::run(
      plan<dnnl::binary>(std::tuple{kinds.at(s.op()), plain(a), plain(b), plain(output.held)}),
      {{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, output});
}

void reduction(Session& s) {
  static const std::map<std::string, algorithm> kinds{{"sum", algorithm::reduction_sum},
                                                      {"mean", algorithm::reduction_mean},
                                                      {"amax", algorithm::reduction_max}};
  forward_only(s);
  need(s.reduced_shape() != s.shape("data"), "oneDNN reduces only axes of several elements");
  const memory data = s.view("data");
  const Session::Operand output = s.written(DNNL_ARG_DST, "output", s.reduced_shape());
  Session::run(plan<dnnl::reduction>(
                   std::tuple{kinds.at(s.op()), plain(data), plain(output.held), 0.F, 0.F}),
               {{DNNL_ARG_SRC, data}, output});
}

void softmax(Session& s) {
  const algorithm kind = s.op() == "softmax" ? algorithm::softmax_accurate : algorithm::softmax_log;
  const memory data = s.view("data");
  const memory::desc all = plain(data);
  const auto axis = static_cast<int>(s.axis("dim"));
  const auto forward = plan<SoftmaxForward>(std::tuple{training, kind, all, all, axis});
  if (!s.is_backward())
    return Session::run(forward, {{DNNL_ARG_SRC, data}, s.written(DNNL_ARG_DST, "output")});
  Session::run(plan<SoftmaxBackward>(std::tuple{kind, all, all, all, axis}, forward),
               {{DNNL_ARG_DST, s.view("output")},
                {DNNL_ARG_DIFF_DST, s.view("output.grad")},
                s.written(DNNL_ARG_DIFF_SRC, "data.grad")});
}

/// It gives its statistics as a mean and a variance, and keeps no running ones.
template <class Forward, class Backward>
void normalisation(Session& s) {
  using Flags = dnnl::normalization_flags;
  const bool infers = s.has("running_mean") && !s.flag("training");
  const Sizes shape = s.shape("data").size() == 1 ? with_rank(s.shape("data"), 2) : s.shape("data");
  const memory data = s.view("data", shape);
  const auto eps = static_cast<float>(s.real("eps"));
  const Flags flags = (s.has("weight") ? Flags::use_scale : Flags::none) |
                      (s.has("bias") ? Flags::use_shift : Flags::none) |
                      (infers ? Flags::use_global_stats : Flags::none);
  const auto forward = plan<Forward>(std::tuple_cat(std::tuple(training, plain(data)),
                                                    since_3(plain(data)), std::tuple(eps, flags)));

  Operands shared{
      {DNNL_ARG_SRC, data},
      {DNNL_ARG_MEAN, infers ? s.view("running_mean") : Session::scratch(forward.mean_desc())},
      {DNNL_ARG_VARIANCE,
       infers ? s.view("running_var") : Session::scratch(forward.variance_desc())}};
  if (s.has("weight")) shared.push_back({DNNL_ARG_SCALE, s.view("weight")});
  if (s.has("bias")) shared.push_back({DNNL_ARG_SHIFT, s.view("bias")});
  Operands operands = shared;
  operands.push_back(s.written(DNNL_ARG_DST, "output", shape));
  Session::run(forward, operands);
  if (!s.is_backward()) return;

  shared.push_back({DNNL_ARG_DIFF_DST, s.view("output.grad", shape)});
  shared.push_back(s.written(DNNL_ARG_DIFF_SRC, "data.grad", shape));
  if (s.has("weight")) shared.push_back(s.written(DNNL_ARG_DIFF_SCALE, "weight.grad"));
  if (s.has("bias")) shared.push_back(s.written(DNNL_ARG_DIFF_SHIFT, "bias.grad"));
  const auto kind =
      s.has("weight") || s.has("bias") ? dnnl::prop_kind::backward : dnnl::prop_kind::backward_data;
  Session::run(plan<Backward>(std::tuple_cat(std::tuple(kind, plain(data), plain(data)),
                                             since_3(plain(data)), std::tuple(eps, flags)),
                              forward),
               shared);
}

/// The three primitives of a layer with a weight. `geometry` ends each one's description.
template <class Forward, class ToData, class ToWeights, class Kind, class Geometry>
void layer(Session& s, const Sizes& data_shape, const Sizes& output_shape,
           const std::function<memory(const memory&)>& as_weight, const Kind& kind,
           const Geometry& geometry) {
  const auto arguments = [&](const auto&... tensors) {
    return std::tuple_cat(kind, std::tuple(tensors...), geometry);
  };
  const memory data = s.view("data", data_shape);
  const memory weight = as_weight(s.view("weight", s.shape("weight")));
  const memory::desc bias = s.has("bias") ? plain(s.view("bias")) : memory::desc();
  const memory::desc output = any(s.view("output", output_shape));
  const auto forward = plan<Forward>(
      std::tuple_cat(std::tuple(training), arguments(any(data), any(weight), bias, output)));
  if (!s.is_backward()) {
    Operands operands{{DNNL_ARG_SRC, data},
                      {DNNL_ARG_WEIGHTS, weight},
                      s.written(DNNL_ARG_DST, "output", output_shape)};
    if (s.has("bias")) operands.push_back({DNNL_ARG_BIAS, s.view("bias")});
    return Session::run(forward, operands);
  }

  const Session::Operand incoming{DNNL_ARG_DIFF_DST, s.view("output.grad", output_shape)};
  Session::run(plan<ToData>(arguments(any(data), any(weight), output), forward),
               {incoming,
                {DNNL_ARG_WEIGHTS, weight},
                s.written(DNNL_ARG_DIFF_SRC, "data.grad", data_shape)});
  Operands operands{
      s.written(DNNL_ARG_DIFF_WEIGHTS, "weight.grad"), incoming, {DNNL_ARG_SRC, data}};
  const memory owner = std::exchange(operands[0].held, as_weight(operands[0].held));
  if (s.has("bias")) operands.push_back(s.written(DNNL_ARG_DIFF_BIAS, "bias.grad"));
  Session::run(plan<ToWeights>(arguments(any(data), any(weight), bias, output), forward), operands);
}

void linear(Session& s) {
  const Sizes data = s.shape("data");
  const std::int64_t rows = product(data.begin(), data.end() - 1);
  layer<dnnl::inner_product_forward, dnnl::inner_product_backward_data,
        dnnl::inner_product_backward_weights>(s, {rows, data.back()}, {rows, s.shape("weight")[0]},
                                              std::identity(), std::tuple(), std::tuple());
}

/// oneDNN counts the gaps between taps.
Sizes gaps(Sizes dilation) {
  for (std::int64_t& step : dilation) --step;
  return dilation;
}

template <class Forward, class ToData, class ToWeights>
void convolution(Session& s) {
  const bool is_transposed = s.op() == "conv_transpose2d";
  const auto grouped = [&](const memory& weight) {
    const Sizes flat = dims_of(weight.get_desc());
    const std::int64_t groups = s.integers("groups")[0];
    Sizes shape{groups, flat[0] / groups, flat[1], flat[2], flat[3]};
    Sizes strides = dense_strides(shape);
    if (is_transposed) {
      std::swap(shape[1], shape[2]);
      std::swap(strides[1], strides[2]);
    }
    return memory({shape, type_of(weight.get_desc()), strides}, Session::engine(),
                  weight.get_data_handle());
  };
  Sizes after = s.integers("padding");
  for (std::size_t axis = 0; is_transposed && axis < 2; ++axis)
    after[axis] -= s.integers("output_padding")[axis];
  layer<Forward, ToData, ToWeights>(
      s, s.shape("data"), s.shape("output"), grouped,
      std::tuple(is_transposed ? algorithm::deconvolution_direct : algorithm::convolution_direct),
      std::tuple(s.integers("stride"), gaps(s.integers("dilation")), s.integers("padding"), after));
}

void matmul(Session& s) {
  forward_only(s);
  const std::size_t rank = s.shape("output").size();
  need(s.shape("a").size() >= 2 && s.shape("b").size() >= 2, "oneDNN multiplies only matrices");
  const auto operand = [&](const std::string& name) {
    const memory stored = s.view(name, with_rank(s.shape(name), rank));
    std::vector<int> axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    if (s.flag(("transpose_" + name).c_str())) std::swap(axes[rank - 1], axes[rank - 2]);
    return memory(stored.get_desc().permute_axes(axes), Session::engine(),
                  stored.get_data_handle());
  };
  const memory a = operand("a");
  const memory b = operand("b");
  const Session::Operand output = s.written(DNNL_ARG_DST, "output");
  Session::run(plan<dnnl::matmul>(std::tuple{a.get_desc(), b.get_desc(), plain(output.held)}),
               {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, output});
}

void pooling(Session& s) {
  const bool is_max = s.op() == "max_pool2d";
  const bool counts_padding = !is_max && s.flag("count_include_pad");
  const Sizes kernel = s.integers("kernel_size");
  const Sizes stride = s.is_set("stride") ? s.integers("stride") : kernel;
  const Sizes gap = is_max ? gaps(s.integers("dilation")) : Sizes{0, 0};
  const Sizes before = s.integers("padding");
  Sizes after = before;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const std::int64_t reach =
        (s.shape("output")[2 + axis] - 1) * stride[axis] + (kernel[axis] - 1) * (gap[axis] + 1) + 1;
    after[axis] = std::max(after[axis], reach - s.shape("data")[2 + axis] - before[axis]);
  }
  const bool is_padded = before != Sizes{0, 0};
  need(!counts_padding || !is_padded || after == before,
       "oneDNN would count a window's overhang as padding");
  const algorithm kind = is_max                        ? algorithm::pooling_max
                         : counts_padding && is_padded ? algorithm::pooling_avg_include_padding
                                                       : algorithm::pooling_avg_exclude_padding;

  const memory data = s.view("data");
  const Session::Operand output = s.written(DNNL_ARG_DST, "output");
  const auto forward = plan<PoolingForward>(std::tuple{
      training, kind, plain(data), plain(output.held), stride, kernel, gap, before, after});
  const Session::Operand workspace{DNNL_ARG_WORKSPACE, Session::scratch(forward.workspace_desc())};
  Session::run(forward, {{DNNL_ARG_SRC, data}, output, workspace});
  if (!s.is_backward()) return;
  Session::run(plan<PoolingBackward>(std::tuple{kind, plain(data), plain(output.held), stride,
                                                kernel, gap, before, after},
                                     forward),
               {{DNNL_ARG_DIFF_DST, s.view("output.grad")},
                workspace,
                s.written(DNNL_ARG_DIFF_SRC, "data.grad")});
}

void interpolate(Session& s) {
  need(s.text("mode") == "bilinear" && !s.flag("align_corners"),
       "oneDNN's resampling agrees only for bilinear, without align_corners");
  const memory data = s.view("data");
  const Session::Operand output = s.written(DNNL_ARG_DST, "output");
  const auto forward = plan<dnnl::resampling_forward>(
      std::tuple{training, algorithm::resampling_linear, plain(data), plain(output.held)});
  if (!s.is_backward()) return Session::run(forward, {{DNNL_ARG_SRC, data}, output});
  Session::run(
      plan<dnnl::resampling_backward>(
          std::tuple{algorithm::resampling_linear, plain(data), plain(output.held)}, forward),
      {{DNNL_ARG_DIFF_DST, s.view("output.grad")}, s.written(DNNL_ARG_DIFF_SRC, "data.grad")});
}

void concat(Session& s) {
  forward_only(s);
  const memory a = s.view("a");
  const memory b = s.view("b");
  const Session::Operand output = s.written(DNNL_ARG_DST, "output");
  Session::run(describe_concat(Session::engine(), plain(output.held),
                               static_cast<int>(s.axis("dim", "a")), {plain(a), plain(b)}),
               {{DNNL_ARG_MULTIPLE_SRC, a}, {DNNL_ARG_MULTIPLE_SRC + 1, b}, output});
}

/// A transpose and a cast are each their own backward pass, and each a reorder.
void reorder(Session& s) {
  memory from = s.view(s.is_backward() ? "output.grad" : "data");
  const Session::Operand to = s.written(0, s.is_backward() ? "data.grad" : "output");
  if (s.op() == "transpose") {
    std::vector<int> axes(dims_of(from.get_desc()).size());
    std::iota(axes.begin(), axes.end(), 0);
    std::swap(axes[s.axis("dim0")], axes[s.axis("dim1")]);
    from = memory(from.get_desc().permute_axes(axes), Session::engine(), from.get_data_handle());
  } else {
    need(s.text("dtype") == "bf16" && !s.is_set("saturate"), "oneDNN casts only to bf16 here");
    from =
        Session::converted(from, Session::dense(dims_of(from.get_desc()), memory::data_type::bf16));
  }
  Session::copy(from, to.held, to.adds);
}

int run(const ConsistencyCall* call) {
  static const auto table = [] {
    std::map<std::string, void (*)(Session&)> all{
        {"linear", linear},
        {"matmul", matmul},
        {"interpolate", interpolate},
        {"concat", concat},
        {"conv2d", convolution<dnnl::convolution_forward, dnnl::convolution_backward_data,
                               dnnl::convolution_backward_weights>},
        {"conv_transpose2d",
         convolution<dnnl::deconvolution_forward, dnnl::deconvolution_backward_data,
                     dnnl::deconvolution_backward_weights>},
        {"layer_norm",
         normalisation<dnnl::layer_normalization_forward, dnnl::layer_normalization_backward>},
        {"batch_norm",
         normalisation<dnnl::batch_normalization_forward, dnnl::batch_normalization_backward>}};
    for (const char* op : {"relu", "gelu", "silu", "sigmoid", "tanh", "exp", "log", "sqrt", "rsqrt",
                           "abs", "round", "clamp"})
      all[op] = elementwise;
    for (const char* op : {"add", "sub", "mul", "div", "maximum"}) all[op] = binary;
    for (const char* op : {"sum", "mean", "amax"}) all[op] = reduction;
    all["softmax"] = all["log_softmax"] = softmax;
    all["max_pool2d"] = all["avg_pool2d"] = pooling;
    all["transpose"] = all["cast"] = reorder;
    return all;
  }();
  return PluginCall(call).dispatch(table);
}

}  // namespace
}  // namespace consistency::adapters::onednn

CONSISTENCY_EXPORT int consistency_abi_version() { return CONSISTENCY_ABI_VERSION; }
CONSISTENCY_EXPORT int consistency_forward(const ConsistencyCall* call) {
  return consistency::adapters::onednn::run(call);
}
CONSISTENCY_EXPORT int consistency_backward(const ConsistencyCall* call) {
  return consistency::adapters::onednn::run(call);
}
