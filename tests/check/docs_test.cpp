#include <regex>

#include "libconsistency/io/bytes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/scratch.hpp"

namespace consistency::test {
namespace {

std::vector<std::filesystem::path> pages() {
  std::vector paths{source_path("README.md")};
  for (const auto& entry : std::filesystem::directory_iterator(source_path("docs"))) {
    if (entry.path().extension() == ".md") paths.push_back(entry.path());
  }
  return paths;
}

/// Runs each line that starts with "$ ". It must exit 0, or 1 if it ends in "# exits 1". The lines
/// after it, except "...", must be in what it printed. Gives the number of commands.
int run_commands_of(const std::filesystem::path& page) {
  const Scratch scratch;
  std::filesystem::create_directory_symlink(CONSISTENCY_BINARY_DIR, scratch.path("build"));
  std::optional<Finished> last;
  int commands = 0;
  for (const std::string& line : lines_of(io::read_file(page))) {
    CAPTURE(page, line);
    if (line.starts_with("```")) {
      last.reset();
    } else if (line.starts_with("$ cp -r docs/tutorial ")) {
      std::filesystem::copy(source_path("docs/tutorial"), scratch.path(""));
    } else if (line.starts_with("$ ")) {
      // The docs show the simulator's digits.
      last = scratch.shell("export CUDA_VISIBLE_DEVICES=-1; " + line.substr(2) + "\n");
      INFO(last->err);
      CHECK(last->exit_code == (line.ends_with("# exits 1") ? 1 : 0));
      ++commands;
    } else if (last && line != "...") {
      CHECK_THAT(last->out + last->err, Catch::Contains(line));
    }
  }
  return commands;
}

}  // namespace

TEST_CASE("the docs' commands run, and print what the docs show") {
  int commands = 0;
  for (const std::filesystem::path& page : pages()) commands += run_commands_of(page);
  CHECK(commands >= 25);
}

TEST_CASE("the docs' links lead somewhere") {
  const std::regex link(R"(\]\(([^)#]*)#?([^)]*)\))");
  int links = 0;
  for (const std::filesystem::path& page : pages()) {
    const std::string text = io::read_file(page);
    for (std::sregex_iterator found(text.begin(), text.end(), link), end; found != end; ++found) {
      const std::filesystem::path target =
          found->str(1).empty() ? page : page.parent_path() / found->str(1);
      CAPTURE(page, found->str());
      REQUIRE(exists(target));
      ++links;
      if (found->str(2).empty()) continue;
      const std::regex heading(
          "\n#+ " + std::regex_replace(found->str(2), std::regex("-"), "[^a-z0-9\n]+") + "\\W*\n",
          std::regex::icase);
      CHECK(std::regex_search(std::regex_replace(io::read_file(target), std::regex("'"), ""),
                              heading));
    }
  }
  CHECK(links >= 50);
}

TEST_CASE("the manual has today's operators and options") {
  const Scratch scratch;
  const Finished operators = scratch.shell("consistency-check ops --format markdown");
  REQUIRE((operators.exit_code == 0 && !operators.out.empty()));
  CHECK_THAT(io::read_file(source_path("docs/operators.md")),
             Catch::Contains(operators.out + "\n"));
  const std::string manual = io::read_file(source_path("docs/reports.md"));
  const std::string help = scratch.shell("consistency-check --help").out;
  const std::regex option("\n  (--[a-z-]+)");
  REQUIRE(std::regex_search(help, option));
  for (std::sregex_iterator found(help.begin(), help.end(), option), end; found != end; ++found)
    CHECK_THAT(manual, Catch::Contains("`" + found->str(1)));
}

}  // namespace consistency::test
