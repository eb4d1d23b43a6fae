#include "cuda/source/translate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace consistency::cuda::source {
namespace {

/// Carries out `translate`, by replacing single tokens and keeping the text between them.
class Translator {
 public:
  explicit Translator(std::string_view text) : text_(text), tokens_(tokens_of(text)) {}

  std::string run() {
    for (Place i = 0; i < end(); ++i) {
      if (is_triple(i, "<") && at(i - 1) != "operator") rewrite_launch(i);
      if (at(i) == "__shared__") rewrite_shared(i);
      if (at(i) == "__launch_bounds__") rewrite_launch_bounds(i);
      if (at(i) == "asm" || at(i) == "__asm__" || at(i) == "__asm") rewrite_assembly(i);
      // `restrict` would let the compiler keep a value in a register across a barrier.
      if (at(i) == "__restrict__" || at(i) == "__restrict") edits_[i] = "";
    }
    std::string result;
    const char* copied = text_.data();
    for (const auto& [place, replacement] : edits_) {
      result.append(copied, at(place).data()).append(replacement);
      copied = at(place).data() + at(place).size();
    }
    return result.append(copied, text_.data() + text_.size());
  }

 private:
  using Place = std::ptrdiff_t;

  Place end() const { return std::ssize(tokens_); }
  /// Returns ";" past either end, which stops every search.
  std::string_view at(Place i) const { return i >= 0 && i < end() ? tokens_[i] : ";"; }
  bool is_any(Place i, std::string_view marks) const {
    return at(i).size() == 1 && marks.find(at(i)) != std::string_view::npos;
  }
  bool is_triple(Place i, std::string_view mark) const {
    return at(i) == mark && at(i + 1) == mark && at(i + 2) == mark;
  }

  std::string& edit(Place i) { return edits_.try_emplace(i, at(i)).first->second; }
  void erase(Place first, Place last) {
    for (Place i = first; i <= std::min(last, end() - 1); ++i) edits_[i] = "";
  }

  std::string joined(Place first, Place last) const {
    std::string text;
    for (Place i = first; i <= last; ++i) {
      const bool is_apart = i > first && at(i - 1).data() + at(i - 1).size() != at(i).data();
      text.append(is_apart ? " " : "").append(at(i));
    }
    return text;
  }

  /// The bracket that matches the one at `i`, searching in `direction`.
  Place partner(Place i, Place direction = 1) const {
    for (int depth = 0; i >= 0 && i < end(); i += direction) {
      depth += (is_any(i, "([{") ? 1 : 0) - (is_any(i, ")]}") ? 1 : 0);
      if (depth == 0) break;
    }
    return i;
  }

  /// The next token at this depth of brackets.
  Place after(Place i) const { return (is_any(i, "([{") ? partner(i) : i) + 1; }

  /// Whether a `::` after this token qualifies it, and does not start a global name.
  bool ends_a_scope(Place i) const {
    return at(i) == ">" ||
           (is_name(at(i)) && at(i) != "else" && at(i) != "return" && at(i) != "do");
  }

  /// Where the kernel's name, with its scopes and template arguments, begins.
  Place start_of_callee(Place last) const {
    Place i = last;
    if (at(i) == ")") return partner(i, -1);
    for (int depth = 0; at(i) != ";"; --i) {
      if (is_any(i, ")]}")) i = partner(i, -1);
      depth += (at(i) == ">" ? 1 : 0) - (at(i) == "<" ? 1 : 0);
      if (depth > 0 || !is_name(at(i))) continue;
      if (at(i - 1) == "." || (at(i - 1) == ">" && at(i - 2) == "-")) {
        i -= at(i - 1) == "." ? 1 : 2;
        continue;
      }
      if (at(i - 1) != ":" || at(i - 2) != ":") return i;
      i -= 2;
      if (!ends_a_scope(i - 1)) return i;
    }
    return i + 1;
  }

  /// `k<<<grid, block>>>(x)` becomes `launcher("k", site, address, [&](auto... a) { k(a...); },
  /// grid, block)(x)`.
  void rewrite_launch(Place open) {
    Place close = open + 3;
    while (at(close) != ";" && !(is_triple(close, ">") && at(close + 3) == "("))
      close = after(close);
    if (at(close) == ";") return;
    const Place first = start_of_callee(open - 1);
    const std::string callee = joined(first, open - 1);
    const std::string with_numbers =
        callee + "(::consistency::cuda::user::as_number(launch_arguments)...);";
    edit(first).insert(
        0, fmt::format(
               "::consistency::cuda::user::launcher(R\"name({0})name\", {{__builtin_FILE(), "
               "__builtin_LINE()}}, [&](auto launch_argument) -> const void* {{ "
               "if constexpr (requires {{ {1}; }}) return {1}; else return nullptr; }}, "
               "[&](auto... launch_arguments) {{ {2}",
               callee, "::consistency::cuda::user::address_of(" + callee + ", launch_argument)",
               rewrite_nulls(close + 3)
                   ? fmt::format("if constexpr (requires {{ {0} }}) {0} else ", with_numbers)
                   : ""));
    erase(open, open + 2);
    edits_[open] = "(launch_arguments...); }, ";
    erase(close, close + 2);
    edits_[close] = ")";
  }

  /// NULL and 0 would stop converting to pointers once passed through the launch's lambda, so they
  /// are replaced. Returns whether there was a 0.
  bool rewrite_nulls(Place open) {
    bool has_zero = false;
    int angles = 0;
    for (Place i = open + 1; i < partner(open); i = after(i)) {
      if (at(i) == "__null") edits_[i] = "nullptr";
      angles = std::max(0, angles + (at(i) == "<" ? 1 : 0) - (at(i) == ">" ? 1 : 0));
      if (at(i) != "0" || angles > 0 || !is_any(i - 1, "(,") || !is_any(i + 1, ",)")) continue;
      edits_[i] = "::consistency::cuda::user::LiteralZero()";
      has_zero = true;
    }
    return has_zero;
  }

  /// `__shared__ T a[8];` becomes a typedef of a's type, and a reference to memory that is watched.
  void rewrite_shared(Place keyword) {
    Place first = keyword;
    while (!is_any(first - 1, ";{}"))
      first = at(first - 1) == ")" ? partner(first - 1, -1) : first - 1;
    bool is_dynamic = false;
    std::vector<Place> names{keyword};
    Place i = first;
    for (int angles = 0; at(i) != ";"; i = after(i)) {
      if (at(i) == "alignas" || at(i) == "__attribute__") {
        erase(i, partner(i + 1));
        ++i;
      } else if (at(i) == "extern" || at(i) == "static") {
        is_dynamic |= at(i) == "extern";
        edits_[i] = "";
      } else if (is_any(i, "<>")) {
        angles += at(i) == "<" ? 1 : -1;
      } else if (angles == 0 && at(i) == ",") {
        names.push_back(i);
      } else if (angles == 0 && is_name(at(i))) {
        names.back() = i;
      }
    }
    if (i >= end()) return;
    edits_[keyword] = "typedef";
    for (const Place name : names) {
      edits_[name] = fmt::format("{}_shared_type", at(name));
      edit(i) += fmt::format(
          " {1} {0}_shared_type& {0} = ::consistency::cuda::user::{2}<{0}_shared_type>(\"{0}\");",
          at(name), is_dynamic ? "" : "static", is_dynamic ? "dynamic_shared" : "static_shared");
    }
  }

  void rewrite_launch_bounds(Place keyword) {
    const Place close = partner(keyword + 1);
    Place body = close + 1;
    while (!is_any(body, ";{")) body = after(body);
    if (at(body) == "{") {
      edit(body) += fmt::format(" ::consistency::cuda::user::check_bounds({});",
                                joined(keyword + 2, close - 1));
    }
    erase(keyword, close);
  }

  /// Replaces inline PTX with a call that refuses at run time, so unreached PTX is harmless.
  void rewrite_assembly(Place keyword) {
    Place open = keyword + 1;
    while (is_name(at(open))) ++open;
    if (at(open) != "(" || at(open + 1) == R"("")") return;
    erase(keyword, partner(open));
    edits_[keyword] =
        R"(::consistency::cuda::checks::unsupported("inline PTX", {__builtin_FILE(), __builtin_LINE()}))";
  }

  std::string_view text_;
  std::vector<std::string_view> tokens_;
  std::map<Place, std::string> edits_;
};

}  // namespace

std::string translate(std::string_view preprocessed) { return Translator(preprocessed).run(); }

}  // namespace consistency::cuda::source
