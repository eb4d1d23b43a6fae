#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <nlohmann/json.hpp>

#include "libconsistency/io/json.hpp"

namespace consistency {
namespace {

/// Every value stores its own path, so long paths are truncated to save memory.
constexpr std::size_t max_path_length = 200;

/// Advice for a syntax error, guessed from the word at `position`, where the parser stopped.
std::string syntax_remedy(std::string_view text, std::size_t position) {
  constexpr std::string_view separators = " \t\r\n:[]{}";
  if (trim(text).empty()) return "There is nothing to read.";
  position = std::min(position, text.size());
  const std::size_t start = position == 0 ? 0 : text.find_last_of(separators, position - 1) + 1;
  const std::string_view rest = text.substr(start);
  std::string_view word = rest.substr(0, rest.find_first_of(separators));
  if (word.ends_with(',')) word.remove_suffix(1);
  if (const std::size_t quote = word.find(",\""); quote != std::string_view::npos)
    word = word.substr(0, quote);

  if (std::string remedy = decimal_comma_remedy(word); !remedy.empty()) return remedy;
  if (word.starts_with('\'') || word.starts_with("“"))
    return "Put texts in straight double quotes.";
  if (word.starts_with("```")) return "Remove the Markdown fence around it.";
  if (word.starts_with('(')) return "Write a list in square brackets.";
  if (contains({"True", "False", "None"}, word)) return "Write true, false and null.";
  if (contains({"nan", "inf", "-inf", "infinity", "-infinity"}, lowercase(word)))
    return R"(Put "nan", "inf" and "-inf" in quotes.)";
  return "Check the commas, quotes and brackets up to here.";
}

/// The lexer reads one character past a number, so the line of a token is that of the last
/// character read that was not blank.
struct Lines {
  int current = 1;
  int of_last_token = 1;
};

/// nlohmann/json tells no positions, so the text goes in through an iterator that counts lines.
class CountingIterator {
 public:
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  CountingIterator(const char* at, Lines& lines) : at_(at), lines_(&lines) {}

  reference operator*() const { return *at_; }
  bool operator==(const CountingIterator& other) const { return at_ == other.at_; }

  CountingIterator& operator++() {
    if (*at_ == '\n') ++lines_->current;
    if (std::isspace(static_cast<unsigned char>(*at_)) == 0)
      lines_->of_last_token = lines_->current;
    ++at_;
    return *this;
  }

 private:
  const char* at_;
  Lines* lines_;
};

class TreeBuilder final : public nlohmann::json::json_sax_t {
 public:
  TreeBuilder(std::string_view text, const std::string& file, const Lines& lines, bool numbered,
              std::size_t max_values)
      : text_(text),
        file_(std::make_shared<std::string>(file)),
        lines_(lines),
        numbered_(numbered),
        max_values_(max_values) {}

  Json take() { return std::move(root_); }

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add({Json::Kind::flag, value ? "true" : "false"}); }
  bool number_integer(std::int64_t value) override { return add_whole(value); }
  bool number_unsigned(std::uint64_t value) override { return add_whole(value); }
  bool number_float(double value, const std::string& literal) override {
    return add({Json::Kind::number, literal, value});
  }
  bool string(std::string& text) override { return add({Json::Kind::text, std::move(text)}); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Json::Kind::object); }
  bool start_array(std::size_t /*size*/) override { return open(Json::Kind::list); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    Open& parent = open_.back();
    const std::string& path = parent.value->place.path;
    key_ = name;
    key_place_ = here(path.empty() ? name : path + "." + name);
    if (const auto [first, is_new] = parent.key_lines.emplace(name, lines_.of_last_token);
        !is_new) {
      key_place_.fail(
          fmt::format("this key is already set on line {}. Keep one of the two.", first->second));
    }
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    // Keeps the cause, which follows the library's own error code and position.
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find("] ") + 2);
    if (const std::size_t dash = cause.find(" - "); dash != std::string_view::npos)
      cause.remove_prefix(dash + 3);
    here(open_.empty() ? "" : open_.back().value->place.path)
        .fail(fmt::format("this is not valid JSON: {}. {}", cause.substr(0, 200),
                          syntax_remedy(text_, position)));
  }

 private:
  struct Open {
    Json* value;
    std::map<std::string, int> key_lines = {};
  };

  Place here(std::string path) const {
    if (path.size() > max_path_length) path = path.substr(0, max_path_length) + "...";
    return {file_, numbered_ ? lines_.of_last_token : 0, std::move(path)};
  }

  Json& insert(Json value) {
    if (++values_ > max_values_) {
      here("").fail(fmt::format(
          "there are more than {} values. Keep large tensors in a tensor file.", max_values_));
    }
    if (open_.empty()) {
      value.place = here("");
      return root_ = std::move(value);
    }
    Json& parent = *open_.back().value;
    if (parent.is(Json::Kind::object)) {
      value.key = key_;
      value.place = key_place_;
    } else {
      value.place = here(fmt::format("{}[{}]", parent.place.path, parent.items.size()));
    }
    return parent.items.emplace_back(std::move(value));
  }

  bool add(Json value) {
    insert(std::move(value));
    return true;
  }

  template <class Whole>
  bool add_whole(Whole value) {
    return add({Json::Kind::number, std::to_string(value), static_cast<double>(value)});
  }

  bool open(Json::Kind kind) {
    if (open_.size() == limits::nesting) {
      here("").fail(
          fmt::format("values nest more than {} deep. Check the brackets.", limits::nesting));
    }
    open_.push_back({&insert({kind})});
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::string_view text_;
  std::shared_ptr<const std::string> file_;
  const Lines& lines_;
  bool numbered_;
  std::size_t max_values_;
  std::size_t values_ = 0;
  Json root_;
  std::vector<Open> open_;
  std::string key_;
  Place key_place_;
};

}  // namespace

Json parse_json(std::string_view text, const std::string& file, bool numbered,
                std::size_t max_values) {
  // nlohmann/json would take a zero byte for the end of the text.
  if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos) {
    const auto line = static_cast<int>(std::ranges::count(text.substr(0, zero), '\n')) + 1;
    Place{std::make_shared<std::string>(file), numbered ? line : 0}.fail(
        "this is not valid JSON: it holds a zero byte, as a binary file would.");
  }
  Lines lines;
  TreeBuilder builder(text, file, lines, numbered, max_values);
  nlohmann::json::sax_parse(CountingIterator(text.data(), lines),
                            CountingIterator(text.data() + text.size(), lines), &builder,
                            nlohmann::json::input_format_t::json, /*strict=*/true,
                            /*ignore_comments=*/true);
  return builder.take();
}

}  // namespace consistency
