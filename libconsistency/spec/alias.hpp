#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/spec/sizes.hpp"

namespace consistency {

/// Gets a node with its attributes and its inputs' shapes, and throws BadInput if they are wrong.
using NodeCheck = std::function<void(const Node&, spec::Sizes&)>;

/// Edits one node's JSON, to turn another library's attributes into ours. An Alias's functions are
/// given one to work through.
class Translation {
 public:
  Translation(Json& entry, bool is_foreign, std::vector<NodeCheck>& checks)
      : entry_(entry), is_foreign_(is_foreign), checks_(checks) {}

  /// Fails where the attribute has a value already.
  void set(const std::string& attribute, Json value);
  /// Sets the operator, where the other library has one for several of ours. `why` is the value
  /// that decides it, and errors point there.
  void choose_operator(const std::string& name, const Json& why);
  /// Defers a check until the inputs' shapes are known.
  void check(NodeCheck check) { checks_.push_back(std::move(check)); }

  const Json& op() const { return *entry_.find("op"); }
  /// Null where it is not given.
  const Json* input(std::string_view port) const;

 private:
  Json& entry_;
  bool is_foreign_;
  std::vector<NodeCheck>& checks_;
};

/// Describes another library's operator that one of ours can compute: its names, its attributes and
/// how to translate them. ops/mxnet_names.cpp makes them, and each Operator lists its own.
struct Alias {
  /// One of the other library's attributes, and how to turn its value into ours.
  struct Setting {
    Attribute attribute;
    std::function<void(const Json& value, Translation&)> translate;
  };

  /// The other library's names for it. Empty if they differ from ours only in letter case.
  Names names = {};
  std::vector<Setting> settings = {};
  /// Maps the other library's input names to ours.
  std::map<std::string, std::string> ports = {};
  /// A JSON object of the other library's defaults, where they differ from ours. A key names a
  /// setting or an attribute.
  std::string defaults = "{}";
  /// Runs after all the settings are translated, and only if the spec uses one of `names`.
  std::function<void(Translation&)> finish = nullptr;
  /// Whether its settings and ports may also be used under our name, with our defaults.
  bool applies_under_our_name = true;
  /// If set, using the alias fails with this message. For an operator that only resembles ours.
  std::string refusal = {};
};

namespace spec {

/// The result of looking up a spec's "op": our operator, and the alias that applies, if any.
struct OperatorMatch {
  const Operator* op = nullptr;
  std::string name = {};
  const Alias* alias = nullptr;  ///< The alias whose settings and ports may be used.
  bool is_foreign = false;       ///< The spec used the alias's name, not ours.

  /// The alias's setting that a key of "attrs" means. Null for an attribute of ours.
  const Alias::Setting* setting(std::string_view key) const;
};

/// Prefers a match in the same letter case, and then our own name to an alias. `op` is null for an
/// unknown name.
OperatorMatch find_operator(const Catalogue& catalogue, std::string_view written);

/// For each node, by its position.
using NodeChecks = std::vector<std::vector<NodeCheck>>;

/// Rewrites a respelt spec so that it uses only our operators and attributes. Returns the checks
/// that must wait for the shapes.
NodeChecks translate_aliases(Json& root, const Catalogue& catalogue);

}  // namespace spec
}  // namespace consistency
