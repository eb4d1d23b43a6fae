// A plug-in that runs cuDNN's fixed-function operators, and cuBLAS for matrix products. Neither is
// allowed to use TF32.

#include "ops/adapters/cudnn_session.hpp"

namespace consistency::adapters::cudnn {
namespace {

using Tensor = Session::Tensor;

void forward_only(const Session& s) { need(!s.is_backward(), "cuDNN has no backward pass for it"); }

Sizes flat(const Session& s) {
  const Sizes shape = s.shape("data");
  return {1, product(shape.begin(), shape.end())};
}

void activation(Session& s) {
  static const std::map<std::string, cudnnActivationMode_t> modes{
      {"relu", CUDNN_ACTIVATION_RELU},
      {"sigmoid", CUDNN_ACTIVATION_SIGMOID},
      {"tanh", CUDNN_ACTIVATION_TANH},
      {"silu", CUDNN_ACTIVATION_SWISH}};
  auto* const mode = s.make(cudnnCreateActivationDescriptor, cudnnDestroyActivationDescriptor);
  check(cudnnSetActivationDescriptor(mode, modes.at(s.op()), CUDNN_PROPAGATE_NAN, 0));
  if (s.op() == "silu") check(cudnnSetActivationDescriptorSwishBeta(mode, 1));
  const Tensor x = s.view("data", flat(s));
  const Tensor y = s.view("output", flat(s));
  if (!s.is_backward())
    return check(cudnnActivationForward(Session::handle(), mode, s.scalar(1), x.descriptor, x.data,
                                        y.kept, y.descriptor, y.data));
  const Tensor dy = s.view("output.grad", flat(s));
  const Tensor dx = s.view("data.grad", flat(s));
  check(cudnnActivationBackward(Session::handle(), mode, s.scalar(1), y.descriptor, y.data,
                                dy.descriptor, dy.data, x.descriptor, x.data, dx.kept,
                                dx.descriptor, dx.data));
}

void softmax(Session& s) {
  Sizes shape = s.shape("data");
  if (shape.empty()) shape = {1};
  const auto axis = shape.begin() + s.axis("dim");
  const Sizes lines{product(shape.begin(), axis), *axis, product(axis + 1, shape.end())};
  const cudnnSoftmaxAlgorithm_t kind =
      s.op() == "softmax" ? CUDNN_SOFTMAX_ACCURATE : CUDNN_SOFTMAX_LOG;
  const Tensor y = s.view("output", lines);
  const Tensor from = s.view(s.is_backward() ? "output.grad" : "data", lines);
  if (!s.is_backward()) {
    return check(cudnnSoftmaxForward(Session::handle(), kind, CUDNN_SOFTMAX_MODE_CHANNEL,
                                     s.scalar(1), from.descriptor, from.data, y.kept, y.descriptor,
                                     y.data));
  }
  const Tensor dx = s.view("data.grad", lines);
  check(cudnnSoftmaxBackward(Session::handle(), kind, CUDNN_SOFTMAX_MODE_CHANNEL, s.scalar(1),
                             y.descriptor, y.data, from.descriptor, from.data, dx.kept,
                             dx.descriptor, dx.data));
}

void pooling(Session& s) {
  const bool is_max = s.op() == "max_pool2d";
  need(!s.flag("ceil_mode") && (!is_max || s.integers("dilation") == Sizes{1, 1}),
       "cuDNN pools without ceil_mode and dilation");
  const cudnnPoolingMode_t mode = is_max ? CUDNN_POOLING_MAX
                                  : s.flag("count_include_pad")
                                      ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                      : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
  const auto pair = [&](const char* name) {
    return Session::narrowed(s.integers(s.is_set(name) ? name : "kernel_size"));
  };
  auto* const windows = s.make(cudnnCreatePoolingDescriptor, cudnnDestroyPoolingDescriptor);
  check(cudnnSetPoolingNdDescriptor(windows, mode, CUDNN_PROPAGATE_NAN, 2,
                                    pair("kernel_size").data(), pair("padding").data(),
                                    pair("stride").data()));
  const Tensor x = s.view("data");
  const Tensor y = s.view("output");
  if (!s.is_backward())
    return check(cudnnPoolingForward(Session::handle(), windows, s.scalar(1), x.descriptor, x.data,
                                     y.kept, y.descriptor, y.data));
  const Tensor dy = s.view("output.grad");
  const Tensor dx = s.view("data.grad");
  check(cudnnPoolingBackward(Session::handle(), windows, s.scalar(1), y.descriptor, y.data,
                             dy.descriptor, dy.data, x.descriptor, x.data, dx.kept, dx.descriptor,
                             dx.data));
}

/// With the algorithms that are plain sums of products, and need no workspace. A transposed
/// convolution swaps the roles of the images and the maps.
void convolution(Session& s) {
  const bool is_transposed = s.op() == "conv_transpose2d";
  const auto pair = [&](const char* name) { return Session::narrowed(s.integers(name)); };
  auto* const windows = s.make(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
  check(cudnnSetConvolutionNdDescriptor(windows, 2, pair("padding").data(), pair("stride").data(),
                                        pair("dilation").data(), CUDNN_CROSS_CORRELATION,
                                        s.compute_type()));
  check(cudnnSetConvolutionGroupCount(windows, pair("groups")[0]));
  check(cudnnSetConvolutionMathType(windows, CUDNN_FMA_MATH));
  auto* const filter = s.make(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
  check(cudnnSetFilterNdDescriptor(filter, s.type(), CUDNN_TENSOR_NCHW, 4,
                                   Session::narrowed(s.shape("weight")).data()));
  constexpr std::size_t room = std::size_t{256} << 20;
  void* const workspace = s.scratch(room);
  const void* const weight = s.view("weight").data;

  const auto apply = [&](const Tensor& from, const Tensor& to, bool gives_images) {
    check(gives_images ? cudnnConvolutionBackwardData(Session::handle(), s.scalar(1), filter,
                                                      weight, from.descriptor, from.data, windows,
                                                      CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, workspace,
                                                      room, to.kept, to.descriptor, to.data)
                       : cudnnConvolutionForward(Session::handle(), s.scalar(1), from.descriptor,
                                                 from.data, filter, weight, windows,
                                                 CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM,
                                                 workspace, room, to.kept, to.descriptor, to.data));
  };
  const Tensor x = s.view("data");
  const Tensor y = s.view(s.is_backward() ? "output.grad" : "output");
  if (s.is_backward()) {
    apply(y, s.view("data.grad"), !is_transposed);
    const Tensor dw = s.view("weight.grad");
    const Tensor& images = is_transposed ? y : x;
    const Tensor& maps = is_transposed ? x : y;
    check(cudnnConvolutionBackwardFilter(
        Session::handle(), s.scalar(1), images.descriptor, images.data, maps.descriptor, maps.data,
        windows, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, workspace, room, dw.kept, filter, dw.data));
  } else {
    apply(x, y, is_transposed);
  }
  if (!s.has("bias")) return;
  const Tensor bias = s.view(s.is_backward() ? "bias.grad" : "bias", {1, s.shape("bias")[0]});
  check(s.is_backward()
            ? cudnnConvolutionBackwardBias(Session::handle(), s.scalar(1), y.descriptor, y.data,
                                           bias.kept, bias.descriptor, bias.data)
            : cudnnAddTensor(Session::handle(), s.scalar(1), bias.descriptor, bias.data,
                             s.scalar(1), y.descriptor, y.data));
}

void batch_norm(Session& s) {
  need(s.has("weight") && s.has("bias") && s.type() == s.compute_type(),
       "cuDNN's batch norm needs a weight and a bias, in f32 or f64");
  const Sizes shape = s.shape("data");
  const Sizes images{shape[0], shape[1], product(shape.begin() + 2, shape.end())};
  const Sizes channels{1, shape[1]};
  const Tensor x = s.view("data", images);
  const Tensor weight = s.view("weight", channels);
  constexpr cudnnBatchNormMode_t mode = CUDNN_BATCHNORM_SPATIAL;
  if (s.is_backward()) {
    const Tensor dy = s.view("output.grad", images);
    const Tensor dx = s.view("data.grad", images);
    const Tensor dw = s.view("weight.grad", channels);
    need(!s.has("weight.grad") || !s.has("bias.grad") ||
             s.tensor("weight.grad").adds == s.tensor("bias.grad").adds,
         "cuDNN adds to the weight's and the bias's gradients together");
    const Tensor db = s.view("bias.grad", channels);
    return check(cudnnBatchNormalizationBackward(
        Session::handle(), mode, s.scalar(1), dx.kept, s.scalar(1),
        s.has("weight.grad") ? dw.kept : db.kept, x.descriptor, x.data, dy.descriptor, dy.data,
        dx.descriptor, dx.data, weight.descriptor, weight.data, dw.data, db.data, s.real("eps"),
        nullptr, nullptr));
  }
  const Tensor y = s.view("output", images);
  void* const mean = s.has("running_mean") ? s.view("running_mean").data : nullptr;
  void* const variance = s.has("running_var") ? s.view("running_var").data : nullptr;
  check(mean != nullptr && !s.flag("training")
            ? cudnnBatchNormalizationForwardInference(
                  Session::handle(), mode, s.scalar(1), y.kept, x.descriptor, x.data, y.descriptor,
                  y.data, weight.descriptor, weight.data, s.view("bias").data, mean, variance,
                  s.real("eps"))
            : cudnnBatchNormalizationForwardTraining(
                  Session::handle(), mode, s.scalar(1), y.kept, x.descriptor, x.data, y.descriptor,
                  y.data, weight.descriptor, weight.data, s.view("bias").data, s.real("momentum"),
                  mean, variance, s.real("eps"), nullptr, nullptr));
}

void pointwise(Session& s) {
  static const std::map<std::string, cudnnOpTensorOp_t> kinds{{"add", CUDNN_OP_TENSOR_ADD},
                                                              {"sub", CUDNN_OP_TENSOR_ADD},
                                                              {"mul", CUDNN_OP_TENSOR_MUL},
                                                              {"maximum", CUDNN_OP_TENSOR_MAX},
                                                              {"sqrt", CUDNN_OP_TENSOR_SQRT}};
  forward_only(s);
  const bool is_unary = s.op() == "sqrt";
  const Sizes shape = s.shape("output");
  need(shape.size() <= 5 && (is_unary || s.shape("a") == shape),
       "cuDNN broadcasts only b, over at most five axes");
  Sizes second = is_unary ? shape : s.shape("b");
  second.insert(second.begin(), shape.size() - second.size(), 1);
  auto* const kind = s.make(cudnnCreateOpTensorDescriptor, cudnnDestroyOpTensorDescriptor);
  check(cudnnSetOpTensorDescriptor(kind, kinds.at(s.op()), s.compute_type(), CUDNN_PROPAGATE_NAN));
  const Tensor a = s.view(is_unary ? "data" : "a");
  const Tensor b = s.view(is_unary ? "data" : "b", second);
  const Tensor y = s.view("output");
  check(cudnnOpTensor(Session::handle(), kind, s.scalar(1), a.descriptor, a.data,
                      s.scalar(s.op() == "sub" ? -1 : 1), b.descriptor, b.data, y.kept,
                      y.descriptor, y.data));
}

void reduce(Session& s, cudnnReduceTensorOp_t op, const Tensor& x, const Tensor& y) {
  auto* const kind = s.make(cudnnCreateReduceTensorDescriptor, cudnnDestroyReduceTensorDescriptor);
  check(cudnnSetReduceTensorDescriptor(kind, op, s.compute_type(), CUDNN_PROPAGATE_NAN,
                                       CUDNN_REDUCE_TENSOR_NO_INDICES, CUDNN_32BIT_INDICES));
  std::size_t room = 0;
  check(cudnnGetReductionWorkspaceSize(Session::handle(), kind, x.descriptor, y.descriptor, &room));
  check(cudnnReduceTensor(Session::handle(), kind, nullptr, 0, s.scratch(room), room, s.scalar(1),
                          x.descriptor, x.data, y.kept, y.descriptor, y.data));
}

void reduction(Session& s) {
  static const std::map<std::string, cudnnReduceTensorOp_t> kinds{
      {"sum", CUDNN_REDUCE_TENSOR_ADD},
      {"mean", CUDNN_REDUCE_TENSOR_AVG},
      {"amax", CUDNN_REDUCE_TENSOR_MAX}};
  forward_only(s);
  reduce(s, kinds.at(s.op()), s.view("data"), s.view("output", s.reduced_shape()));
}

/// The sampler, the grid, or both in a row.
void spatial_transformer(Session& s) {
  const bool has_theta = s.has("theta");
  const bool samples = s.has("data");
  need(!s.is_set("align_corners") || s.flag("align_corners"), "cuDNN always aligns the corners");
  need(has_theta || (s.text("mode") == "bilinear" && s.text("padding_mode") == "zeros"),
       "cuDNN samples bilinearly, with zeros");
  const Sizes out = s.shape("output");
  const Sizes sampled = samples ? out : Sizes{out[0], 1, out[1], out[2]};
  need(!has_theta || (sampled[2] > 1 && sampled[3] > 1),
       "cuDNN puts a grid of one row or column on the edge, not in the middle");
  auto* const plan =
      s.make(cudnnCreateSpatialTransformerDescriptor, cudnnDestroySpatialTransformerDescriptor);
  check(cudnnSetSpatialTransformerNdDescriptor(plan, CUDNN_SAMPLER_BILINEAR, s.type(), 4,
                                               Session::narrowed(sampled).data()));
  const auto grid_for = [&](const std::string& suffix) {
    if (has_theta && samples)
      return s.scratch(sampled[0] * sampled[2] * sampled[3] * 2 * sizeof(double));
    return s.view((samples ? "grid" : "output") + suffix).data;
  };
  for (const char* name : {"theta.grad", "grid.grad"})
    need(!s.has(name) || s.tensor(name).adds == 0, "cuDNN cannot add to that gradient");

  void* const grid = grid_for("");
  if (has_theta && (samples || !s.is_backward()))
    check(cudnnSpatialTfGridGeneratorForward(Session::handle(), plan, s.view("theta").data, grid));
  void* const grid_grad = s.is_backward() ? grid_for(".grad") : nullptr;
  if (samples) {
    const Tensor x = s.view("data");
    const Tensor y = s.view(s.is_backward() ? "output.grad" : "output");
    const Tensor dx = s.view("data.grad");
    check(s.is_backward()
              ? cudnnSpatialTfSamplerBackward(Session::handle(), plan, s.scalar(1), x.descriptor,
                                              x.data, dx.kept, dx.descriptor, dx.data, s.scalar(1),
                                              y.descriptor, y.data, grid, s.scalar(0), grid_grad)
              : cudnnSpatialTfSamplerForward(Session::handle(), plan, s.scalar(1), x.descriptor,
                                             x.data, grid, y.kept, y.descriptor, y.data));
  }
  if (has_theta && s.is_backward())
    check(cudnnSpatialTfGridGeneratorBackward(Session::handle(), plan, grid_grad,
                                              s.view("theta.grad").data));
}

/// Row-major matrices, as they enter a product.
struct Matrices {
  Tensor tensor;
  int rows, columns;
  bool is_transposed;  ///< They are stored as [columns, rows].

  Matrices operator~() const { return {tensor, columns, rows, !is_transposed}; }
  int leading() const { return is_transposed ? rows : columns; }
};

/// cuBLAS is column-major, so it computes the transposed product.
void multiply(Session& s, const Matrices& a, const Matrices& b, const Matrices& c, int batches) {
  if (c.is_transposed) return multiply(s, ~b, ~a, ~c, batches);
  const auto operation = [](const Matrices& m) {
    return m.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  const auto size = [](const Matrices& m) { return std::int64_t{m.rows} * m.columns; };
  check(cublasGemmStridedBatchedEx(
      Session::blas(), operation(b), operation(a), c.columns, c.rows, a.columns, s.scalar(1),
      b.tensor.data, s.blas_type(), b.leading(), size(b), a.tensor.data, s.blas_type(), a.leading(),
      size(a), c.tensor.kept, c.tensor.data, s.blas_type(), c.leading(), size(c), batches,
      s.is_double() ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

void product_of(Session& s, const std::string& left, const std::string& right, Matrices a,
                Matrices b, int batches, bool adds_to_output) {
  a.tensor = s.view(left, {1});
  b.tensor = s.view(right, {1});
  Matrices y{s.view(s.is_backward() ? "output.grad" : "output", {1}), a.rows, b.columns, false};
  if (adds_to_output) y.tensor.kept = s.scalar(1);
  if (!s.is_backward()) return multiply(s, a, b, y, batches);
  multiply(s, y, ~b, {s.view(left + ".grad", {1}), a.rows, a.columns, a.is_transposed}, batches);
  multiply(s, ~a, y, {s.view(right + ".grad", {1}), b.rows, b.columns, b.is_transposed}, batches);
}

void matmul(Session& s) {
  const Sizes a = s.shape("a");
  const Sizes b = s.shape("b");
  need(a.size() >= 2 && a.size() == b.size() && std::equal(a.begin(), a.end() - 2, b.begin()),
       "cuBLAS multiplies matrices without broadcasting");
  const auto entering = [](const Sizes& shape, bool is_transposed) {
    const Matrices stored{
        {}, static_cast<int>(shape.end()[-2]), static_cast<int>(shape.back()), false};
    return is_transposed ? ~stored : stored;
  };
  product_of(s, "a", "b", entering(a, s.flag("transpose_a")), entering(b, s.flag("transpose_b")),
             static_cast<int>(product(a.begin(), a.end() - 2)), false);
}

void linear(Session& s) {
  const Sizes data = s.shape("data");
  const auto rows = static_cast<int>(product(data.begin(), data.end() - 1));
  const std::vector<int> weight = Session::narrowed(s.shape("weight"));
  if (s.has("bias")) {
    const Tensor y = s.view(s.is_backward() ? "output.grad" : "output", {rows, weight[0]});
    const Tensor bias = s.view(s.is_backward() ? "bias.grad" : "bias", {1, weight[0]});
    s.is_backward() ? reduce(s, CUDNN_REDUCE_TENSOR_ADD, y, bias)
                    : check(cudnnAddTensor(Session::handle(), s.scalar(1), bias.descriptor,
                                           bias.data, y.kept, y.descriptor, y.data));
  }
  product_of(s, "data", "weight", {{}, rows, weight[1], false}, {{}, weight[1], weight[0], true}, 1,
             s.has("bias"));
}

int run(const ConsistencyCall* call) {
  static const auto table = [] {
    std::map<std::string, void (*)(Session&)> all{
        {"batch_norm", batch_norm}, {"matmul", matmul}, {"linear", linear}};
    for (const char* op : {"relu", "sigmoid", "tanh", "silu"}) all[op] = activation;
    for (const char* op : {"add", "sub", "mul", "maximum", "sqrt"}) all[op] = pointwise;
    for (const char* op : {"sum", "mean", "amax"}) all[op] = reduction;
    for (const char* op : {"affine_grid", "grid_sample", "spatial_transformer"})
      all[op] = spatial_transformer;
    all["softmax"] = all["log_softmax"] = softmax;
    all["max_pool2d"] = all["avg_pool2d"] = pooling;
    all["conv2d"] = all["conv_transpose2d"] = convolution;
    return all;
  }();
  return PluginCall(call).dispatch(table);
}

}  // namespace
}  // namespace consistency::adapters::cudnn

CONSISTENCY_EXPORT int consistency_abi_version() { return CONSISTENCY_ABI_VERSION; }
CONSISTENCY_EXPORT int consistency_forward(const ConsistencyCall* call) {
  return consistency::adapters::cudnn::run(call);
}
CONSISTENCY_EXPORT int consistency_backward(const ConsistencyCall* call) {
  return consistency::adapters::cudnn::run(call);
}
