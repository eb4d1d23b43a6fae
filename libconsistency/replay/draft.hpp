#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/report/failure.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency::replay {

/// One case with nothing left to chance, in a form that can be edited and written out.
struct Draft {
  /// A spec without sizes, matrix or generator. Each input has its shape, and no values.
  Json root;
  /// By name: the inputs, and the gradients that the backward pass starts from. Any other is drawn.
  std::map<std::string, SharedTensor> values;

  /// The case as `failure` met it. The paths in it hold from the current folder.
  static Draft of(const Spec& spec, const Failure& failure);

  Shape shape_of(const std::string& input) const {
    return root.find("inputs")->find(input)->find("shape")->as_shape();
  }
  void set_shape(const std::string& input, const Shape& shape);

  /// Values that no longer fit their tensor are left out. Throws BadInput.
  Spec realise(const Catalogue& catalogue) const;

  /// Takes the values of the sources in `tensors`, which belong to `spec`.
  void take_values(const Spec& spec, const Tensors& tensors);

  /// A spec's text, where `entry_for(name, tensor)` says how each of the values is written.
  std::string text(const std::function<Json(const std::string&, const Tensor&)>& entry_for) const;
};

/// The node at `position` of a graph, or the spec itself.
Json& node_of(Json& root, std::size_t position);
void remove_key(Json& object, std::string_view key);
Json json_object();
Json json_list(const Shape& numbers);

/// Makes the paths of the kernels and the reference start from the root.
void make_paths_absolute(Json& root, const std::filesystem::path& folder);

}  // namespace consistency::replay
