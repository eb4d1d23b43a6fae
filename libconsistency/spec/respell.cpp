#include "libconsistency/spec/respell.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "libconsistency/spec/alias.hpp"
#include "libconsistency/spec/form.hpp"
#include "libconsistency/spec/tensor_names.hpp"
#include "libconsistency/spec/written_values.hpp"

namespace consistency::spec {
namespace {

bool adopt(Json& value, std::optional<Json> meant) {
  if (meant) value.become(std::move(*meant));
  return meant.has_value();
}

bool respell_number(Json& value) {
  return value.is(Json::Kind::number) || adopt(value, number_written_in(value));
}

bool respell_integer(Json& value) {
  if (!respell_number(value)) return false;
  if (value.number == std::floor(value.number) && std::abs(value.number) < Json::max_exact)
    value.literal = std::to_string(static_cast<Index>(value.number));
  return true;
}

void respell_elements(Json& value) {
  if (value.is(Json::Kind::text) && !respell_number(value)) adopt(value, flag_written_in(value));
  for (Json& item : value.items) respell_elements(item);
}

/// "gpu" for MXNet's "mx.gpu(0)", and "cuda" for PyTorch's "cuda:0".
std::string without_device_number(const std::string& word, const Json& where) {
  const std::size_t start = word.starts_with("mx.") ? 3 : 0;
  const std::size_t mark = word.find_first_of("(:");
  if (mark == std::string::npos || (word[mark] == '(' && !word.ends_with(')'))) return word;
  std::string device(trim(word.substr(start, mark - start)));
  const std::string number(
      trim(word.substr(mark + 1, word.size() - mark - (word[mark] == '(' ? 2 : 1))));
  if (!contains({"cpu", "gpu", "cuda"}, device) ||
      number.find_first_not_of("0123456789") != std::string::npos)
    return word;
  if (number.empty() || number == "0") return device;
  where.fail(
      device == "cpu"
          ? R"(there is one CPU device, number 0. Write "cpu".)"
          : fmt::format(
                R"(only device 0 can be named. To run on device {0}, write "{1}" and set CUDA_VISIBLE_DEVICES={0}.)",
                number, device));
}

/// The choice that `written` is a spelling of, or else `written`.
std::string usual_spelling(std::string_view written, const Names& choices) {
  const std::optional<DType> dtype = parse_dtype(unpadded(written));
  if (dtype && contains(choices, name_of(*dtype))) return std::string(name_of(*dtype));
  const auto found = std::ranges::find(choices, folded(written), lowercase);
  return found == choices.end() ? std::string(written) : *found;
}

std::string usual_choice(std::string_view written, const Names& choices, const Json& where) {
  std::string word = folded(written);
  if (contains(choices, "gpu")) word = without_device_number(word, where);
  word = usual_spelling(word, choices);
  return contains(choices, word) ? word : std::string(written);
}

void limit_members(const Json& value) {
  if (value.items.size() > limits::members)
    value.fail(fmt::format("this has {} entries, and the limit is {}.", value.items.size(),
                           limits::members));
}

/// Gives each key the spelling `usual(key)`.
template <class Usual>
void respell_keys(Json& object, Usual usual) {
  limit_members(object);
  std::map<std::string, std::pair<std::string, int>> earlier;
  for (Json& member : object.items) {
    std::string written = std::exchange(member.key, usual(member.key));
    const auto [first, is_new] =
        earlier.try_emplace(member.key, std::move(written), member.place.line);
    if (is_new) continue;
    const auto& [spelling, line] = first->second;
    member.fail(fmt::format("this key is already set{}, as \"{}\". Keep one of the two.",
                            line > 0 ? fmt::format(" on line {}", line) : "", spelling));
  }
}

void respell_record_keys(Json& object, const Form& record) {
  const Names known = record.keys();
  respell_keys(object, [&](const std::string& key) { return usual_spelling(key, known); });
}

/// MXNet writes an attribute that is not set as "None", and a pair as "()".
bool is_unset(const Json& value, const Attribute& attribute) {
  const std::string word = value.is(Json::Kind::text) ? folded(value.literal) : "";
  return (word == "none" && !contains(attribute.choices, word)) ||
         (attribute.kind == AttributeKind::pair && (word == "()" || word == "[]"));
}

/// Walks a spec's JSON alongside its Form, and respells each value.
class Respeller {
 public:
  explicit Respeller(const Catalogue& catalogue) : catalogue_(catalogue) {}

  /// Whether the value has this form.
  bool respell(Json& value, const Form& form) {
    using enum Form::Kind;
    switch (form.kind) {
      case anything: return true;
      case flag: return adopt(value, flag_written_in(value));
      case integer: return respell_integer(value);
      case real: return respell_number(value);
      case elements: respell_elements(value); return true;
      case numbers: adopt(value, list_written_in(value)); [[fallthrough]];
      case list: return respell_list(value, form.parts.front());
      case record: return respell_record(value, form);
      case table: return respell_table(value, form.parts[0].kind, form.parts[1]);
      case attributes: return respell_attributes(value);
      case either:
        return std::ranges::any_of(form.parts,
                                   [&](const Form& part) { return respell(value, part); });
      default: return respell_text(value, form);
    }
  }

  /// Respells the uses of tensors' names. It runs last, since a spec may use a name before
  /// declaring it.
  void respell_mentions() {
    if (match_.op != nullptr) {
      for (const ResultPort& result : match_.op->results) tensors_.add(result.name);
    }
    if (!tensors_.find("output")) tensors_.add("output");
    for (const auto& [mention, may_be_number] : mentions_) {
      if (mention->is(Json::Kind::object)) {
        respell_keys(*mention,
                     [&](const std::string& key) { return tensors_.find(key).value_or(key); });
      } else if (const std::optional<std::string> name = tensors_.find(mention->literal)) {
        mention->literal = *name;
      } else if (may_be_number) {
        respell_number(*mention);
      }
    }
  }

 private:
  struct Mention {
    Json* value;  ///< A tensor's name, or an object whose keys are such names.
    bool may_be_number = false;
  };

  bool respell_text(Json& value, const Form& form) {
    using enum Form::Kind;
    if (!value.is(Json::Kind::text)) return false;
    std::string& written = value.literal;
    if (form.kind != text) written = std::string(unpadded(written));
    if (form.kind == choice) written = usual_choice(written, form.choices, value);
    if (form.kind == backend) written = usual_choice(written, catalogue_.backend_names(), value);
    if (form.kind == short_context) written = usual_context(value);
    if (form.kind == op && match_.op != nullptr) written = match_.name;
    if (form.kind == op && lowercase(written) == "custom") written = "custom";
    if (form.kind == new_tensor) tensors_.add(written);
    if (form.kind == tensor || form.kind == operand)
      mentions_.push_back({&value, form.kind == operand});
    return true;
  }

  std::string usual_context(const Json& value) const {
    const std::string_view text = value.literal;
    const std::size_t colon = text.rfind(':');
    std::string backend = usual_choice(text.substr(0, colon), catalogue_.backend_names(), value);
    if (colon == std::string_view::npos) return backend;
    const std::optional<DType> dtype = parse_dtype(unpadded(text.substr(colon + 1)));
    return fmt::format("{}:{}", backend, dtype ? name_of(*dtype) : text.substr(colon + 1));
  }

  bool respell_list(Json& list, const Form& item_form) {
    if (!list.is(Json::Kind::list)) return false;
    limit_members(list);
    const OperatorMatch outer = match_;
    for (Json& item : list.items) respell(item, item_form);
    match_ = outer;
    return true;
  }

  bool respell_record(Json& object, const Form& record) {
    if (!object.is(Json::Kind::object)) return false;
    respell_record_keys(object, record);
    if (std::ranges::count(record.parts, Form::Kind::op, &Form::kind) > 0) {
      const Json* const op = object.find("op");
      match_ = op == nullptr ? OperatorMatch{} : find_operator(catalogue_, op->literal);
    }
    for (const Form& part : record.parts) {
      if (Json* const member = object.find(part.key)) respell(*member, part);
    }
    return true;
  }

  bool respell_table(Json& object, Form::Kind keys, const Form& value_form) {
    using enum Form::Kind;
    if (!object.is(Json::Kind::object)) return false;
    limit_members(object);
    for (Json& member : object.items) respell(member, value_form);
    if (keys == input) name_tensors_in_files(object);
    if (keys == tensor) mentions_.push_back({&object});
    respell_keys(object, [&](const std::string& key) {
      std::string name =
          keys == port || keys == input ? usual_port(key) : std::string(unpadded(key));
      if (keys == input) tensors_.add(key, name);
      if (keys == input || keys == new_tensor) tensors_.add(name);
      return name;
    });
    return true;
  }

  std::string usual_port(const std::string& written) const {
    std::string name(unpadded(written));
    if (match_.op == nullptr) return name;
    if (match_.alias != nullptr && match_.alias->ports.contains(folded(name)))
      return match_.alias->ports.at(folded(name));
    return usual_spelling(name, names_of(match_.op->inputs));
  }

  /// When an input is renamed to our port's name, its tensor file still has the old name. So this
  /// records the old name in "tensor".
  void name_tensors_in_files(Json& inputs) const {
    for (Json& input : inputs.items) {
      const bool is_renamed = folded(usual_port(input.key)) != folded(input.key);
      if (is_renamed && input.option("file") != nullptr && input.find("tensor") == nullptr)
        input.set("tensor", Json::of_text(folded(input.key), input.place));
    }
  }

  bool respell_attributes(Json& object) {
    if (!object.is(Json::Kind::object)) return false;
    limit_members(object);
    if (match_.op == nullptr) return true;
    const std::vector<Attribute>& own = match_.op->attributes;
    const auto attribute_called = [&](const std::string& name) -> const Attribute* {
      if (const Alias::Setting* const setting = match_.setting(name)) return &setting->attribute;
      const auto found = std::ranges::find(own, name, &Attribute::name);
      return found == own.end() ? nullptr : &*found;
    };
    respell_keys(object, [&](const std::string& key) {
      return attribute_called(folded(key)) == nullptr ? key : folded(key);
    });
    for (Json& value : object.items) {
      const Attribute* const attribute = attribute_called(value.key);
      if (attribute == nullptr) continue;
      if (is_unset(value, *attribute)) value.become({.place = value.place});
      respell(value, attribute_form(*attribute));
    }
    return true;
  }

  const Catalogue& catalogue_;
  OperatorMatch match_;  ///< The operator of the node being respelt.
  TensorNames tensors_;
  std::vector<Mention> mentions_;
};

}  // namespace

void respell(Json& root, const Catalogue& catalogue) {
  Respeller respeller(catalogue);
  respeller.respell(root, spec_form());
  respeller.respell_mentions();
}

void respell_top_level(Json& root) {
  respell_record_keys(root, spec_form());
  if (Json* const version = root.find("version")) respell_integer(*version);
}

}  // namespace consistency::spec
