#pragma once

#include "apps/arguments.hpp"

namespace consistency::app {

/// The files that SPEC arguments name, each once. A folder gives the .json files below it, sorted,
/// without the hidden ones. Throws BadInput where that leaves none.
Names find_spec_files(const Names& arguments);

/// One file, read once when it is first needed; "-" is standard input.
class SpecFile {
 public:
  explicit SpecFile(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  std::vector<Spec> cases(const Catalogue& catalogue, const Overrides& overrides);
  /// Frees its text.
  void forget() { text_.reset(); }

  /// Throws BadInput unless `--case index` names one of `count` cases.
  void require_case(std::size_t index, std::size_t count) const;

 private:
  std::string name() const { return path_ == "-" ? "<stdin>" : path_; }

  std::string path_;
  std::optional<std::string> text_;
};

bool matches(const std::string& filter, const std::string& file, const Spec& spec);

/// Whether --case and --filter leave a case in.
bool is_chosen(const CheckArguments& arguments, const std::string& file, const Spec& spec,
               std::size_t index);

}  // namespace consistency::app
