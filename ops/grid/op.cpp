#include "ops/grid/op.hpp"

namespace consistency::ops::grid {
namespace {

bool is_transformer(const Node& node) { return node.op->name == "spatial_transformer"; }

void check_theta(const Node& node, int port, Index count) {
  if (node.shape(port) != Shape{count, 6}) {
    node.require_shape(port, {count, 2, 3},
                       "one affine map for each image, or its 6 values in a row");
  }
}

PortShapes grid_shape(const Node& node) {
  const Affine affine = affine_of(node);
  return {Shape{affine.count, affine.size.h, affine.size.w, 2}};
}

PortShapes sampled_shape(const Node& node) {
  const Sampling s = sampling_of(node);
  return {Shape{s.images.count, s.images.channels, s.output.h, s.output.w}};
}

/// Bilinear sampling has its edges at pixel centres, and nearest halfway between them.
Lattice half_pixels(const Node& node) {
  const Sampling s = sampling_of(node);
  const auto step = [&](Index size) {
    return 1 / static_cast<double>(std::max<Index>(s.align_corners ? size - 1 : size, 1));
  };
  return {{step(s.images.size.w), step(s.images.size.h)}, -1};
}

/// Maps such as the identity put whole rows of samples on edges.
Port theta_port() {
  return {.name = "theta", .layout = "[N, 2, 3] or [N, 6]", .lattice = [](const Node& /*node*/) {
            return Lattice{{0.5}};
          }};
}

Attribute output_size() {
  return Attribute::pair("output_size", {}, "height and width").needed().at_least(1);
}

Attribute align_corners() {
  return Attribute::flag("align_corners", false,
                         "-1 and 1 are the corner pixels' centres, not their edges");
}

}  // namespace

Affine affine_of(const Node& node) {
  const Pair size = node.attributes.pair("output_size");
  if (is_transformer(node)) return {node.shape(port::data)[0], size, true};
  const Shape& theta = node.shape(port::affine_theta);
  const Index count = theta.size() == 3 || (theta.size() == 2 && theta[1] == 6) ? theta[0] : 1;
  check_theta(node, port::affine_theta, count);
  return {count, size, node.attributes.flag("align_corners")};
}

Sampling sampling_of(const Node& node) {
  const Images images(node, port::data);
  if (is_transformer(node)) {
    check_theta(node, port::transformer_theta, images.count);
    return {images, node.attributes.pair("output_size"), Mode::bilinear, Padding::zeros, true};
  }
  const Shape& points = node.shape_of_rank(port::grid, 4);
  node.require_shape(port::grid, {images.count, points[1], points[2], 2},
                     "an (x, y) point for each output pixel of each image");
  const std::string& mode = node.attributes.choice("mode");
  const std::string& padding = node.attributes.choice("padding_mode");
  return {images,
          {points[1], points[2]},
          mode == "bilinear"  ? Mode::bilinear
          : mode == "nearest" ? Mode::nearest
                              : Mode::bicubic,
          padding == "zeros"    ? Padding::zeros
          : padding == "border" ? Padding::border
                                : Padding::reflection,
          node.attributes.flag("align_corners")};
}

void add_to(Operators& operators) {
  operators.push_back({
      .name = "affine_grid",
      .summary = "The sampling grid of an affine map.",
      .inputs = {theta_port()},
      .attributes = {output_size(), align_corners()},
      .result_shapes = grid_shape,
      .example_attributes = R"({"output_size": [5, 7]})",
      .example_inputs = R"({"theta": [3, 2, 3]})",
  });
  operators.push_back({
      .name = "grid_sample",
      .summary = "Samples images at the (x, y) points of a grid.",
      .inputs = {{"data", "[N, C, H, W]"},
                 {.name = "grid", .layout = "[N, out_h, out_w, 2]", .lattice = half_pixels}},
      .attributes = {Attribute::choice("mode", {"bilinear", "nearest", "bicubic"},
                                       "the interpolation"),
                     Attribute::choice("padding_mode", {"zeros", "border", "reflection"},
                                       "what lies outside the image"),
                     align_corners()},
      .result_shapes = sampled_shape,
      .example_attributes = R"({"mode": "bilinear", "padding_mode": "zeros"})",
      .example_inputs =
          R"({"data": [2, 3, 6, 7], "grid": {"shape": [2, 5, 4, 2], "dist": "uniform", "low": -1.2, "high": 1.2}})",
  });
  operators.push_back({
      .name = "spatial_transformer",
      .summary = "affine_grid, then grid_sample: bilinear, zeros outside, corners aligned.",
      .inputs = {{"data", "[N, C, H, W]"}, theta_port()},
      .attributes = {output_size()},
      .result_shapes = sampled_shape,
      .example_attributes = R"({"output_size": [5, 6]})",
      .example_inputs = R"({"data": [2, 3, 7, 8], "theta": {"shape": [2, 6], "std": 0.5}})",
  });
}

}  // namespace consistency::ops::grid
