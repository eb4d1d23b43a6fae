#pragma once

#include "libconsistency/explain/explanation.hpp"
#include "libconsistency/graph/program.hpp"

// Phrases that explanations and reports share.
namespace consistency {

/// The context number that stands for the reference, where that is one side of a comparison.
inline constexpr int reference_context = -1;

std::string_view name_of(Cause cause);

/// "ctx 1", or "ref".
std::string context_text(int context);

/// `value`, with enough digits to tell it from its neighbours in `dtype`.
std::string value_text(double value, DType dtype);

/// A count or a ratio, to about two digits: "0.31", "1540", "2.3e+07".
std::string rough_text(double number);

/// A relative error: "3%", "0.2%", "4e-07".
std::string relative_text(double error);

/// "offset(0, 10, 0, 1)".
std::string element_text(const std::string& tensor, const Shape& shape, Index element);

NodeName node_name(const Program& program, const Step& step);

/// "node 3 (linear, backward)" in a graph, "mul at ops.py:14" in a trace, or "the backward pass of
/// linear" for a lone operator.
std::string step_text(const Program& program, const Step& step);

/// A line for each node that has any: "dim=-1, eps=1e-05", in a graph after the node's name.
Names attributes_in_effect(const Program& program);

/// The text with a capital first letter, unless that would misspell a name.
std::string sentence_case(std::string text);

}  // namespace consistency
