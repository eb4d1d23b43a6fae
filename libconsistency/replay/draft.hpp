#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/io/json_edits.hpp"
#include "libconsistency/report/failure.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency::replay {

/// An editable copy of a failing case, for shrinking and saving. `Draft::of` makes it from a spec
/// and a failure. It holds the spec's JSON with the sizes fixed, and the values that the seed drew.
struct Draft {
  /// A spec without sizes, matrix or generator. Each input has its shape, and no values.
  Json root;
  /// The values of the inputs and the incoming gradients, by name. Any that is missing is drawn.
  std::map<std::string, SharedTensor> values;

  /// The case as it ran when `failure` occurred. Its paths are valid from the current folder.
  static Draft of(const Spec& spec, const Failure& failure);

  Shape shape_of(const std::string& input) const {
    return root.find("inputs")->find(input)->find("shape")->as_shape();
  }
  void set_shape(const std::string& input, const Shape& shape);

  /// Puts the values into a Spec that was read from `root`, except where a shape no longer fits.
  Spec with_values(Spec spec) const;

  /// Takes the values of the sources in `tensors`, which belong to `spec`.
  void take_values(const Spec& spec, const Tensors& tensors);

  /// The draft as a spec file's text. `entry_for(name, tensor)` gives each tensor's JSON.
  std::string text(const std::function<Json(const std::string&, const Tensor&)>& entry_for) const;
};

/// The node at `position` of a graph, or the spec itself.
Json& node_of(Json& root, std::size_t position);

/// The JSON of a case whose sizes are not drawn. Its attributes and results have their numbers, and
/// of its gradients only the layouts remain. Its contexts' paths are valid from the current folder.
Json settled_source(const Spec& spec);

/// Writes each input that is only {"shape": [2, 3]} as [2, 3].
void shorten_bare_shapes(Json& root);

/// Makes the paths of the contexts and the reference absolute. Relative ones start from `folder`.
void make_paths_absolute(Json& root, const std::filesystem::path& folder);

}  // namespace consistency::replay
