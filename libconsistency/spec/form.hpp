#pragma once

#include <algorithm>

#include "libconsistency/graph/attributes.hpp"
#include "libconsistency/io/json.hpp"

namespace consistency::spec {

/// One node of the grammar of a spec: the values that are allowed at one position. `spec_form()` is
/// the whole tree. It drives both `respell` and the JSON Schema, so a new key must be added to it.
struct Form {
  enum class Kind {
    anything,
    flag,
    integer,
    real,
    text,      ///< Kept as written: a path, code or prose.
    word,      ///< A text without the blanks around it.
    choice,    ///< One of `choices`.
    elements,  ///< A tensor's values, in lists of any depth.
    op,
    backend,
    short_context,  ///< "BACKEND:DTYPE"
    tensor,         ///< The name of an existing tensor.
    new_tensor,     ///< A name that declares a tensor.
    operand,        ///< A tensor or a number.
    port,           ///< An input of the node's operator.
    input,          ///< A new tensor, which is a port too where the spec has one operator.
    attributes,     ///< The attributes of the node's operator.
    list,           ///< A list whose items have the form `parts[0]`.
    numbers,        ///< A list that may be written as a text: "(2, 3)".
    record,         ///< An object whose keys are those of the parts.
    table,          ///< An object with keys of the first part, and values of the second.
    either,         ///< The first of the parts that fits.
  };

  Kind kind;
  std::vector<Form> parts = {};
  Names choices = {};
  std::optional<double> minimum = {};
  std::optional<double> maximum = {};

  // Set only where this form is a field of a record.
  std::string key = {};
  std::string help = {};
  bool required = false;

  /// The keys of a record's fields.
  Names keys() const;
};

inline const Names layout_names{"contiguous", "transposed",    "strided",   "padded",
                                "misaligned", "channels_last", "broadcast", "permuted"};
inline const Names promise_names{"repeatable", "batch_invariant"};
inline const Names device_names{"cpu", "gpu", "cuda", "cuda-sim"};
inline const Names framework_names{"torch", "jax", "numpy"};

/// The member of an enum whose names are `names`, in order.
template <class Enum>
Enum named_by(const Json& word, const Names& names, std::string_view what) {
  return static_cast<Enum>(std::ranges::find(names, word.as_choice(names, what)) - names.begin());
}

/// The form of a whole spec.
const Form& spec_form();

/// The form of one entry of "expected_failure".
Form expectation_form();

/// The form of one attribute, as a field of a record.
Form attribute_form(const Attribute& attribute);

}  // namespace consistency::spec
