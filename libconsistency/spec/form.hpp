#pragma once

#include "libconsistency/graph/attributes.hpp"

namespace consistency::spec {

/// What may stand at one place of a spec. Both the respelling and the JSON Schema follow from it.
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
    tensor,         ///< The name of one.
    new_tensor,     ///< A name that the spec gives to one.
    operand,        ///< A tensor or a number.
    port,           ///< An input of the operator at hand.
    input,          ///< A new tensor, which is a port too where the spec has one operator.
    attributes,     ///< Those of the operator at hand.
    list,           ///< Of the one part.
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

  // For a part of a record.
  std::string key = {};
  std::string help = {};
  bool required = false;

  /// Of a record.
  Names keys() const;
};

inline const Names layout_names{"contiguous", "transposed", "strided", "padded", "misaligned"};
inline const Names device_names{"cpu", "gpu", "cuda", "cuda-sim"};
inline const Names framework_names{"torch", "jax", "numpy"};

/// One spec: a record.
const Form& spec_form();

/// One expected failure: a record.
Form expectation_form();

/// A part of a record.
Form attribute_form(const Attribute& attribute);

}  // namespace consistency::spec
