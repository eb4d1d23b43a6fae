#pragma once

#include <functional>
#include <map>
#include <set>

#include "libconsistency/io/json.hpp"

namespace consistency::spec {

/// Reads whole numbers that may be drawn: a range {"min": 1, "max": 9}, or arithmetic on the names
/// under the spec's "sizes".
class Sizes {
 public:
  struct Chooser {
    /// Gives one of `count` outcomes, from 0, for the size of this name.
    std::function<Index(const std::string& name, Index count)> pick;
    bool in_rising_order = false;  ///< Otherwise they are in the order written.
  };

  Sizes(const Json& root, Chooser choose);

  Index integer(const Json& value, Index least, Index most);
  Shape shape(const Json& value);
  /// A size that nothing uses would look varied and not be.
  void reject_unused() const;

  /// "K=7, M=33": each size that was drawn. Empty where none was.
  std::string drawn() const;

 private:
  /// A range that has no `name` is called by its path in the case.
  Json resolve(const Json& value, std::string name = "");
  std::string path_of(const Json& range);
  Index draw(const Json& value, const std::string& name);
  Index lookup(const std::string& name, const Json& where);

  const Json& root_;
  const Json* declared_;
  Chooser choose_;
  std::map<std::string, Index> values_;
  std::set<std::string> resolving_;
  std::map<std::string, Index> drawn_;
  /// Of each object, by the path where it was written, which a matrix or a spelling may change.
  std::map<std::string, std::string> paths_;
};

}  // namespace consistency::spec
