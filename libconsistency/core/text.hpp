#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace consistency {

using Names = std::vector<std::string>;

/// The `name` of each item.
template <class Items>
Names names_of(const Items& items) {
  Names names;
  for (const auto& item : items) names.emplace_back(item.name);
  return names;
}

bool contains(const Names& names, std::string_view name);
void add_once(Names& names, const std::string& name);

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);

/// The name in lower case and without surrounding blanks, for matching.
std::string folded(std::string_view name);

/// As `trim`, but also removes the Unicode spaces that pasted text often has.
std::string_view unpadded(std::string_view text);

/// Whether `word` stands in code by itself, and not as part of a longer name or number.
bool has_word(std::string_view code, std::string_view word);

Names lines_of(std::string_view text);

/// "a", "a and b", "a, b and c".
std::string listed(const Names& names, std::string_view conjunction = "and");

/// As `listed`, with a long list cut to its start: "a, b, ... and 70 more".
std::string listed_briefly(Names names);

/// "1 seed", "2 seeds".
std::string counted(std::uint64_t count, std::string_view noun);

/// Advice for an unknown word: the nearest known word, or a list of them all if none is near.
std::string suggest(std::string_view word, const Names& known);

/// The text with control characters escaped, so that a terminal shows it and does not obey it.
std::string printable(std::string_view text);

/// The text as one word of a POSIX shell.
std::string shell_word(std::string_view text);

}  // namespace consistency
