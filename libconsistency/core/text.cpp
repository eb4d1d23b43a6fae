#include "libconsistency/core/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

namespace consistency {
namespace {

/// Insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

bool contains(const Names& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) + 1 - first);
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string_view unpadded(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    text = trim(text);
    for (const std::string_view blank : {"\u00a0", "\u202f", "\u200b", "\u3000"}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

std::string folded(std::string_view name) { return lowercase(unpadded(name)); }

void add_once(Names& names, const std::string& name) {
  if (!contains(names, name)) names.push_back(name);
}

bool has_word(std::string_view code, std::string_view word) {
  std::string words = fmt::format(" {} ", code);
  std::ranges::replace_if(
      words, [](unsigned char c) { return std::ispunct(c) != 0 && c != '_' && c != '.'; }, ' ');
  return words.find(fmt::format(" {} ", word)) != std::string::npos;
}

Names lines_of(std::string_view text) {
  Names lines;
  while (!text.empty()) {
    lines.emplace_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

std::string listed(const Names& names, std::string_view conjunction) {
  if (names.size() < 2) return names.empty() ? "" : names.front();
  return fmt::format("{} {} {}", fmt::join(names.begin(), names.end() - 1, ", "), conjunction,
                     names.back());
}

std::string listed_briefly(Names names) {
  constexpr std::size_t most = 10;
  if (names.size() > most) {
    names[most - 1] = fmt::format("{} more", names.size() - most + 1);
    names.resize(most);
  }
  return listed(names);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string suggest(std::string_view word, const Names& known) {
  if (known.empty()) return "Remove it.";
  const std::string typed = lowercase(trim(word).substr(0, 64));
  const std::size_t too_far = 2 + typed.size() / 4;
  const std::string* nearest = nullptr;
  std::size_t least = too_far;
  for (const std::string& name : known) {
    const bool shortened = typed.size() >= 3 && name.starts_with(typed);
    const std::size_t distance =
        std::min(edit_distance(typed, name), shortened ? too_far - 1 : too_far);
    if (distance < least) {
      least = distance;
      nearest = &name;
    }
  }
  if (nearest != nullptr) return fmt::format("Did you mean \"{}\"?", *nearest);
  return fmt::format("Use {}.", listed(known, "or"));
}

std::string printable(std::string_view text) {
  std::string shown;
  for (const char c : text) {
    if (std::iscntrl(static_cast<unsigned char>(c)) != 0) {
      shown += fmt::format("\\x{:02x}", static_cast<int>(c));
    } else {
      shown += c;
    }
  }
  return shown;
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./:=,+@").find(char(c)) != std::string::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace consistency
