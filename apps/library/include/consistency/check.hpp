#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Runs a spec inside a test of your own. Link consistency::check; C++17 is enough.
//
//   const auto result = consistency::check_file("softmax.json");
//   REQUIRE(result);                  // Catch2 prints the report
//   EXPECT_TRUE(result) << result;    // GoogleTest
namespace consistency {

struct CheckOptions {
  std::optional<std::uint64_t> first_seed = {};  ///< By default the spec's, or else 0.
  std::uint64_t seeds = 1;
  /// As on the command line. Where they are not empty, they replace the spec's.
  std::vector<std::string> contexts = {};
  std::string tolerance = {};
  bool edges = false;
  unsigned jobs = 1;
  /// The folder lib/consistency-check, which `source`, `plugin` and `python` contexts need.
  std::filesystem::path resources = CONSISTENCY_RESOURCES;
  bool strict = false;      ///< As --strict.
  std::int64_t sample = 0;  ///< As --sample. Zero judges every element.
};

struct CheckResult {
  /// As the command's: 0 consistent, 1 a failure, 2 a bad spec, 3 could not test.
  int exit_code = 3;
  std::string text;  ///< The report, then whatever kept something from being tested.
  std::string json;

  /// True only where something was compared, and all was consistent.
  explicit operator bool() const { return exit_code == 0; }
};

std::ostream& operator<<(std::ostream& stream, const CheckResult& result);

/// Every case of a spec file. A bad spec is a result, and nothing is thrown for it.
CheckResult check_file(const std::filesystem::path& file, const CheckOptions& options = {});

/// The same for a spec's text, whose paths start from the current folder.
CheckResult check_text(std::string_view spec, const CheckOptions& options = {});

}  // namespace consistency
