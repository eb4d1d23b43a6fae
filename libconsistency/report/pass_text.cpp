#include "libconsistency/report/pass_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "libconsistency/report/failure_text.hpp"

namespace consistency {
namespace {

std::string sensitivity_text(const Sensitivity& tensor) {
  if (!tensor.is_decided) return "undecided";
  if (tensor.smallest_error == 0) return "any";
  return tensor.smallest_error < 1 ? relative_text(tensor.smallest_error) : "(near zero)";
}

}  // namespace

Margin margin_to_show(const Margin& margin, const SweepSummary& total, bool is_of_pair) {
  if (margin.b_context != reference_context || margin.share > 1) return margin;
  const Sensitivity* most = nullptr;
  for (const Sensitivity& tensor : total.sensitivities) {
    const bool belongs =
        is_of_pair ? tensor.context == margin.a_context : tensor.tensor == margin.tensor;
    if (belongs && (most == nullptr || tensor.share_used > most->share_used)) most = &tensor;
  }
  if (most == nullptr) return margin;
  return {most->tensor, most->share_used, most->context, reference_context, most->seed};
}

void print_margins(Page& page, const SweepSummary& total, bool names_seeds) {
  if (total.margins.empty()) return;
  page.line();
  page.line("Largest error, as a share of its tolerance:");
  std::size_t width = 0;
  for (const Margin& margin : total.margins) width = std::max(width, margin.tensor.size());
  for (const Margin& largest : total.margins) {
    const Margin margin = margin_to_show(largest, total, /*is_of_pair=*/false);
    page.line(fmt::format("  {:<{}}  {:>8}  {} vs {}{}", margin.tensor, width,
                          share_text(margin.share), context_text(margin.a_context),
                          context_text(margin.b_context),
                          names_seeds ? fmt::format(", seed {}", margin.seed) : ""));
  }
}

std::vector<Names> sensitivity_table(std::span<const CaseReport> cases) {
  // By the context's name, since a matrix may put different ones at the same place.
  Names contexts, tensors;
  Measurements best;
  for (const CaseReport& report : cases) {
    std::vector<Sensitivity> by_context = report.summary.sensitivities;
    std::ranges::stable_sort(by_context, {}, &Sensitivity::context);
    for (Sensitivity& tensor : by_context) {
      const std::string context = context_text(tensor.context) + " " +
                                  std::string(name_of(report.contexts.at(tensor.context).dtype));
      add_once(contexts, context);
      add_once(tensors, tensor.tensor);
      tensor.context = static_cast<int>(std::ranges::find(contexts, context) - contexts.begin());
      best.add(tensor);
    }
  }
  if (tensors.empty()) return {};

  std::vector<Names> rows(tensors.size() + 1, Names(contexts.size() + 1, "-"));
  rows[0][0] = "";
  for (const Sensitivity& tensor : best.sensitivities) {
    Names& row = rows[std::ranges::find(tensors, tensor.tensor) - tensors.begin() + 1];
    rows[0][tensor.context + 1] = contexts[tensor.context];
    row[0] = tensor.tensor;
    row[tensor.context + 1] = sensitivity_text(tensor);
  }
  return rows;
}

std::vector<Names> sample_table(const SweepSummary& total) {
  std::vector<Names> rows{{"", "judged", "of", ""}};
  Names tensors;
  for (const Sensitivity& tensor : total.sensitivities) {
    if (tensor.judged == tensor.elements || contains(tensors, tensor.tensor)) continue;
    tensors.push_back(tensor.tensor);
    rows.push_back(
        {tensor.tensor, std::to_string(tensor.judged), std::to_string(tensor.elements),
         share_text(static_cast<double>(tensor.judged) / static_cast<double>(tensor.elements))});
  }
  return tensors.empty() ? std::vector<Names>() : rows;
}

Names remark_lines(const SweepSummary& total) {
  Names lines;
  for (const auto& [context, freedoms] : total.needed) {
    for (const Freedom freedom : freedoms.list()) {
      lines.push_back(fmt::format("{} needed {}, which allows {}.", context_text(context),
                                  name_of(freedom), info_of(freedom).text));
    }
  }
  for (const auto& [context, notes] : total.observed) {
    for (const std::string& note : notes)
      lines.push_back(fmt::format("{} {}.", context_text(context), note));
  }
  for (const auto& [node, loss] : total.losses) {
    lines.push_back(
        loss == 0
            ? fmt::format("Quantising itself loses nothing in {}.", node)
            : fmt::format(
                  "Quantising itself loses {} ({:.0f} dB) in {}. That is no part of the verdict.",
                  relative_text(loss), -20 * std::log10(loss), node));
  }
  return lines;
}

}  // namespace consistency
