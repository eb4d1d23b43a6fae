#include "ops/builtin.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "libconsistency/spec/alias.hpp"
#include "libconsistency/spec/attributes.hpp"

namespace consistency::ops {
namespace {

using Setting = Alias::Setting;
using Settings = std::vector<Setting>;

Attribute flag(std::string name) { return Attribute::flag(std::move(name), {}, ""); }
Attribute integer(std::string name) { return Attribute::integer(std::move(name), {}, ""); }
Attribute pair(std::string name) { return Attribute::pair(std::move(name), {}, ""); }
Attribute real(std::string name) { return Attribute::real(std::move(name), {}, ""); }
Attribute axes(std::string name) { return Attribute::list(std::move(name), ""); }
Attribute choice(std::string name, Names choices) {
  return Attribute::choice(std::move(name), std::move(choices), "");
}

Settings operator+(Settings first, const Settings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Setting renamed(Attribute theirs, const std::string& ours) {
  return {std::move(theirs), [ours](const Json& value, Translation& to) { to.set(ours, value); }};
}

/// It picks an algorithm, and not what is computed.
Setting tuning(Attribute theirs) {
  return {std::move(theirs), [](const Json& /*value*/, Translation& /*to*/) {}};
}

/// Our operator computes only what one value of it means. `supported` is JSON.
Setting only(Attribute theirs, const std::string& supported) {
  return {std::move(theirs), [supported](const Json& value, Translation& /*to*/) {
            const Json known = parse_json(supported, "");
            const bool is_same = value.is(Json::Kind::number) ? value.number == known.number
                                                              : value.literal == known.literal;
            if (value.kind != known.kind || !is_same)
              value.expected(supported + ", the only value that is supported");
          }};
}

/// MXNet switches a limit off with a negative one.
Setting limit(const std::string& name) {
  return {real(name), [name](const Json& value, Translation& to) {
            if (value.as_real() >= 0) to.set(name, value);
          }};
}

std::string text_of(Index size) { return std::to_string(size); }
std::string text_of(Pair sizes) { return shape_text({sizes.h, sizes.w}); }

/// It repeats what the shape of the input `port` says, so the two must agree.
template <class Derive>
Setting implied(const Attribute& theirs, int port, Derive derive) {
  return {theirs, [=](const Json& value, Translation& to) {
            spec::SizeReader reader;
            const spec::AttributeFormula stated(value, theirs, reader);
            to.check([=](const Node& node, spec::Sizes& sizes) {
              const auto meant = derive(node);
              if (stated.value(sizes) == AttributeValue(meant)) return;
              value.fail(fmt::format(
                  "this is {}, but {} has shape {}, which means {}. Change one of the two.",
                  value.text(), node.op->inputs[port].name, shape_text(node.shape(port)),
                  text_of(meant)));
            });
          }};
}

Setting size_of_axis(const std::string& name, int port, std::size_t rank, std::size_t axis) {
  return implied(integer(name), port,
                 [=](const Node& node) { return node.shape_of_rank(port, rank)[axis]; });
}

Setting no_bias() {
  return {flag("no_bias"), [](const Json& value, Translation& to) {
            if (value.as_flag() == (to.input("bias") == nullptr)) return;
            value.fail(value.as_flag()
                           ? "there is a bias among the inputs. Remove it, or this."
                           : "there is no bias among the inputs. Add it, or remove this.");
          }};
}

/// Empty operands are left for the operator to refuse.
Index quotient(Index size, Index part) { return size / std::max<Index>(part, 1); }

Settings convolution_settings(int weight) {
  const auto kernel = [weight](const Node& node) {
    const Shape& shape = node.shape_of_rank(weight, 4);
    return Pair{shape[2], shape[3]};
  };
  return {renamed(pair("pad"), "padding"),
          renamed(pair("dilate"), "dilation"),
          implied(pair("kernel"), weight, kernel),
          no_bias(),
          only(choice("layout", {"NCHW"}), R"("NCHW")"),
          tuning(integer("workspace")),
          tuning(flag("cudnn_off")),
          tuning(choice("cudnn_tune", {"off", "limited_workspace", "fastest"}))};
}

Alias convolution() {
  return {{"Convolution"},
          convolution_settings(1) + Settings{renamed(integer("num_group"), "groups"),
                                             size_of_axis("num_filter", 1, 4, 0)}};
}

Alias deconvolution() {
  const auto filters = [](const Node& node) {
    return node.shape_of_rank(1, 4)[1] * node.attributes.integer("groups");
  };
  return {{"Deconvolution"},
          convolution_settings(1) + Settings{renamed(integer("num_group"), "groups"),
                                             renamed(pair("adj"), "output_padding"),
                                             implied(integer("num_filter"), 1, filters)}};
}

Alias deformable_convolution(const std::string& name, std::string defaults) {
  enum : int { data, offset, weight };
  const auto groups = [](const Node& node) {
    return quotient(node.shape_of_rank(data, 4)[1], node.shape_of_rank(weight, 4)[1]);
  };
  const auto offset_groups = [](const Node& node) {
    const Shape& filters = node.shape_of_rank(weight, 4);
    return quotient(node.shape_of_rank(offset, 4)[1], 2 * filters[2] * filters[3]);
  };
  return {.names = {name, "_contrib_" + name},
          .settings = convolution_settings(weight) +
                      Settings{size_of_axis("num_filter", weight, 4, 0),
                               implied(integer("num_group"), weight, groups),
                               implied(integer("num_deformable_group"), offset, offset_groups),
                               tuning(integer("im2col_step"))},
          .defaults = std::move(defaults)};
}

Alias fully_connected() {
  const auto flatten = [](const Json& value, Translation& to) {
    if (!value.as_flag()) return;
    to.check([value](const Node& node, spec::Sizes& /*sizes*/) {
      if (node.shape(0).size() == 2) return;
      value.fail(fmt::format(
          R"(MXNet would flatten data of shape {} to two axes. Put a Flatten node before this one in a "graph", or set "flatten": false to multiply along the last axis.)",
          shape_text(node.shape(0))));
    });
  };
  return {.names = {"FullyConnected"},
          .settings = {size_of_axis("num_hidden", 1, 2, 0), no_bias(), {flag("flatten"), flatten}},
          .defaults = R"({"flatten": true})"};
}

/// MXNet keeps a last window that starts past the image, and PyTorch's rule drops it.
void require_windows_in_image(const Node& node, const Json& convention) {
  const Shape& data = node.shape_of_rank(0, 4);
  const Pair image{data[2], data[3]};
  const Pair kernel = node.attributes.pair("kernel_size");
  const Pair padding = node.attributes.pair("padding");
  const Pair stride = node.attributes.is_set("stride") ? node.attributes.pair("stride") : kernel;
  for (const auto axis : {&Pair::h, &Pair::w}) {
    const Index steps =
        (image.*axis + 2 * padding.*axis - kernel.*axis + stride.*axis - 1) / stride.*axis;
    if (steps * stride.*axis >= image.*axis + padding.*axis)
      convention.fail(
          "at these sizes MXNet keeps a last window that lies outside the image, and no operator "
          "here does. Use other sizes.");
  }
}

Alias pooling() {
  const auto type = [](const Json& value, Translation& to) {
    to.choose_operator(value.as_choice({"max", "avg"}, "pool_type") + "_pool2d", value);
  };
  const auto convention = [](const Json& value, Translation& to) {
    if (value.as_choice({"valid", "full"}, "pooling_convention") == "valid")
      return to.set("ceil_mode", Json::of_flag(false, value.place));
    to.set("ceil_mode", Json::of_flag(true, value.place));
    to.check([value](const Node& node, spec::Sizes& /*sizes*/) {
      require_windows_in_image(node, value);
    });
  };
  return {.names = {"Pooling"},
          .settings = {renamed(pair("kernel"), "kernel_size"),
                       renamed(pair("pad"), "padding"),
                       renamed(flag("count_include_pad"), "count_include_pad"),
                       {choice("pool_type", {"max", "avg"}), type},
                       {choice("pooling_convention", {"valid", "full"}), convention},
                       only(flag("global_pool"), "false"),
                       only(choice("layout", {"NCHW"}), R"("NCHW")"),
                       tuning(flag("cudnn_off"))},
          .defaults = R"({"pool_type": "max", "stride": 1})"};
}

Alias activation() {
  const Names types{"relu", "sigmoid", "tanh"};
  const auto type = [types](const Json& value, Translation& to) {
    to.choose_operator(value.as_choice(types, "act_type"), value);
  };
  return {.names = {"Activation"},
          .settings = {{Attribute::choice("act_type", types, listed(types, "or")).needed(), type}},
          .applies_under_our_name = false};
}

Alias batch_norm() {
  const auto momentum = [](const Json& value, Translation& to) {
    if (value.as_real() < 0 || value.as_real() > 1) value.expected("a share from 0 to 1");
    to.set("momentum", Json::of_number(1 - value.as_real(), value.place));
  };
  const auto fix_gamma = [](const Json& value, Translation& to) {
    if (value.as_flag() && to.input("weight") != nullptr)
      value.fail(
          R"(under fix_gamma, MXNet's default, gamma is ignored. Set "fix_gamma": false, or remove gamma.)");
  };
  const auto reject_variance = [](Translation& to) {
    if (const Json* const variance = to.input("running_var"))
      variance->fail(
          R"(MXNet updates this with the biased variance, and batch_norm with the unbiased one. Remove the moving statistics, or use "op": "batch_norm".)");
  };
  return {.names = {"BatchNorm"},
          .settings = {{real("momentum"), momentum},
                       {flag("fix_gamma"), fix_gamma},
                       only(integer("axis"), "1"),
                       only(flag("use_global_stats"), "false"),
                       only(flag("output_mean_var"), "false"),
                       tuning(flag("cudnn_off"))},
          .ports = {{"gamma", "weight"},
                    {"beta", "bias"},
                    {"moving_mean", "running_mean"},
                    {"moving_var", "running_var"}},
          .defaults = R"({"eps": 1e-3, "fix_gamma": true})",
          .finish = reject_variance};
}

/// MXNet's `dot` differs from matmul beyond two axes.
void require_matrices(const Node& node) {
  for (const int port : {0, 1}) {
    if (node.shape(port).size() != 2)
      node.reject(port, "MXNet's product is the same only with 2 axes");
  }
}

/// MXNet's `batch_dot` takes any number of batch axes, and broadcasts none.
void require_equal_batches(const Node& node) {
  const Shape& a = node.shape(0);
  const Shape& b = node.shape(1);
  if (a.size() < 3) node.reject(0, "MXNet's batch_dot needs at least 3 axes");
  if (a.size() != b.size() || !std::equal(a.begin(), a.end() - 2, b.begin()))
    node.reject(1, "MXNet's batch_dot needs the same batch axes as lhs, " + shape_text(a));
}

Alias dot(std::string name, void (*require)(const Node&)) {
  const auto check = [require](Translation& to) {
    to.check([require](const Node& node, spec::Sizes& /*sizes*/) { require(node); });
  };
  return {.names = {std::move(name)}, .ports = {{"lhs", "a"}, {"rhs", "b"}}, .finish = check};
}

Alias reduction(Names names) {
  return {std::move(names),
          {renamed(axes("axis"), "dim"), renamed(flag("keepdims"), "keepdim"),
           only(flag("exclude"), "false")}};
}

Alias rmsprop(std::string name, std::string defaults) {
  return {.names = {std::move(name)},
          .settings = {renamed(real("gamma1"), "alpha"), renamed(real("gamma2"), "momentum"),
                       renamed(real("epsilon"), "eps"), renamed(real("wd"), "weight_decay"),
                       renamed(real("learning_rate"), "lr"), limit("clip_gradient"),
                       limit("clip_weights")},
          .ports = {{"g", "mean"}},
          .defaults = std::move(defaults)};
}

Alias binary(Names names) {
  return {.names = std::move(names), .ports = {{"lhs", "a"}, {"rhs", "b"}}};
}

Alias unlike(std::string name, const std::string& difference) {
  std::string refusal = fmt::format("MXNet's {} is not in the catalogue: {}.", name, difference);
  return {
      .names = {std::move(name)}, .applies_under_our_name = false, .refusal = std::move(refusal)};
}

struct Row {
  Names ours;
  Alias theirs;
};

std::vector<Row> mxnet_table() {
  return {
      {{"conv2d"}, convolution()},
      {{"conv_transpose2d"}, deconvolution()},
      {{"deform_conv2d"},
       deformable_convolution("DeformableConvolution", R"({"border": "clamp"})")},
      {{"deform_conv2d"}, deformable_convolution("ModulatedDeformableConvolution", "{}")},
      {{"linear"}, fully_connected()},
      {{"max_pool2d", "avg_pool2d"}, pooling()},
      {{"relu"}, activation()},
      {{"batch_norm"}, batch_norm()},
      {{"layer_norm"},
       {{"LayerNorm"},
        {only(integer("axis"), "-1"), only(flag("output_mean_var"), "false")},
        {{"gamma", "weight"}, {"beta", "bias"}}}},
      {{"roi_align"},
       {{"ROIAlign", "_contrib_ROIAlign"},
        {renamed(pair("pooled_size"), "output_size"),
         renamed(integer("sample_ratio"), "sampling_ratio"),
         only(flag("position_sensitive"), "false")}}},
      {{"spatial_transformer"},
       {{"SpatialTransformer"},
        {renamed(pair("target_shape"), "output_size"),
         only(choice("transform_type", {"affine"}), R"("affine")"),
         only(choice("sampler_type", {"bilinear"}), R"("bilinear")"), tuning(flag("cudnn_off"))},
        {{"loc", "theta"}}}},
      {{"embedding"},
       {{},
        {size_of_axis("input_dim", 1, 2, 0), size_of_axis("output_dim", 1, 2, 1),
         only(flag("sparse_grad"), "false")},
        {{"data", "indices"}}}},
      {{"softmax", "log_softmax"},
       {{}, {renamed(integer("axis"), "dim"), only(real("temperature"), "1")}}},
      {{"cumsum"}, {{}, {renamed(integer("axis"), "dim")}}},
      {{"sum", "mean"}, reduction({})},
      {{"amax"}, reduction({"max"})},
      {{"clamp"}, {{"clip"}, {renamed(real("a_min"), "min"), renamed(real("a_max"), "max")}}},
      {{"slice"},
       {{"slice_axis"},
        {renamed(integer("axis"), "dim"), renamed(integer("begin"), "start"),
         renamed(integer("end"), "stop")}}},
      {{"transpose"},
       {.names = {"SwapAxis", "swapaxes"},
        .settings = {renamed(integer("dim1"), "dim0"), renamed(integer("dim2"), "dim1")},
        .defaults = R"({"dim0": 0, "dim2": 0})",
        .applies_under_our_name = false}},
      {{"concat"},
       {.names = {"Concat"},
        .settings =
            {renamed(
                 Attribute::integer("dim", {}, "MXNet's default is 1, and concat's is 0").needed(),
                 "dim"),
             only(integer("num_args"), "2")},
        .ports = {{"arg0", "a"}, {"arg1", "b"}}}},
      {{"matmul"}, dot("dot", require_matrices)},
      {{"matmul"}, dot("batch_dot", require_equal_batches)},
      {{"add"}, binary({"broadcast_add", "elemwise_add"})},
      {{"sub"}, binary({"broadcast_sub", "elemwise_sub"})},
      {{"mul"}, binary({"broadcast_mul", "elemwise_mul"})},
      {{"div"}, binary({"broadcast_div", "elemwise_div"})},
      {{"pow"}, binary({"broadcast_power"})},
      {{"maximum"}, binary({"broadcast_maximum"})},
      {{"remainder"}, binary({"broadcast_mod"})},
      {{"rmsprop"}, rmsprop("rmsprop_update", R"({"alpha": 0.95})")},
      {{"rmsprop"}, rmsprop("rmspropalex_update", R"({"alpha": 0.95, "centered": true})")},
      {{"sgd"},
       {{"sgd_update"},
        {renamed(real("wd"), "weight_decay"), renamed(real("learning_rate"), "lr"),
         only(real("rescale_grad"), "1"), only(real("clip_gradient"), "-1"),
         tuning(flag("lazy_update"))}}},
      {{"sgd"}, unlike("sgd_mom_update", "its state is sgd's momentum_buffer times -lr")},
      {{"adam"}, unlike("adam_update", "it lacks the bias corrections of adam")},
      {{"group_norm"},
       unlike("GroupNorm",
              "it has a gamma for each group, and group_norm a weight for each channel")},
      {{"grid_sample"},
       unlike("BilinearSampler",
              "its grid is [N, 2, H, W]. Use grid_sample, with align_corners and a grid of [N, H, "
              "W, 2]")},
      {{"affine_grid"},
       unlike("GridGenerator",
              "its grid is [N, 2, H, W]. Use affine_grid, with align_corners, for one of [N, H, W, "
              "2]")},
  };
}

}  // namespace

void add_mxnet_names(Operators& operators) {
  static const std::vector<Row> table = mxnet_table();
  for (Operator& op : operators) {
    for (const Row& row : table) {
      if (contains(row.ours, op.name)) op.aliases.push_back(&row.theirs);
    }
  }
}

}  // namespace consistency::ops
