#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/spec/sizes.hpp"

namespace consistency {

/// Gets a node with its attributes and its inputs' shapes, and throws BadInput if they are wrong.
using NodeCheck = std::function<void(const Node&, spec::Sizes&)>;

/// One use of an operator, while another library's terms for it are turned into ours.
class Translation {
 public:
  Translation(Json& entry, bool is_foreign, std::vector<NodeCheck>& checks)
      : entry_(entry), is_foreign_(is_foreign), checks_(checks) {}

  /// Fails where the attribute has a value already.
  void set(const std::string& attribute, Json value);
  /// Where the other library has one operator for several of ours. `why` is what picks it.
  void choose_operator(const std::string& name, const Json& why);
  /// For what can be told only once the shapes are known.
  void check(NodeCheck check) { checks_.push_back(std::move(check)); }

  const Json& op() const { return *entry_.find("op"); }
  /// Null where it is not given.
  const Json* input(std::string_view port) const;

 private:
  Json& entry_;
  bool is_foreign_;
  std::vector<NodeCheck>& checks_;
};

/// Another library's operator that one of ours computes.
struct Alias {
  struct Setting {
    Attribute attribute;
    std::function<void(const Json& value, Translation&)> translate;
  };

  /// None where the name is ours but for its letter case.
  Names names = {};
  std::vector<Setting> settings = {};
  /// Its names for inputs, with ours.
  std::map<std::string, std::string> ports = {};
  /// JSON: those of its defaults that are not ours, by setting or by attribute.
  std::string defaults = "{}";
  /// Has the last word, where the spec uses one of `names`.
  std::function<void(Translation&)> finish = nullptr;
  /// Whether its settings and ports may also be used under our name, with our defaults.
  bool lends_terms = true;
  /// Why it cannot be used, for one that only looks like ours.
  std::string refusal = {};
};

namespace spec {

/// What an "op" names.
struct Naming {
  const Operator* op = nullptr;
  std::string name = {};
  const Alias* alias = nullptr;  ///< Whose terms apply, if any's do.
  bool is_foreign = false;       ///< The name is the alias's.

  /// The alias's setting that a key of "attrs" means. Null for an attribute of ours.
  const Alias::Setting* setting(std::string_view key) const;
};

/// An exact spelling wins, and then ours. For an unknown name there is no `op`.
Naming find_operator(const Catalogue& catalogue, std::string_view written);

/// For each node, by its position.
using NodeChecks = std::vector<std::vector<NodeCheck>>;

/// Leaves only our operators and attributes in a respelt spec.
NodeChecks translate_aliases(Json& root, const Catalogue& catalogue);

}  // namespace spec
}  // namespace consistency
