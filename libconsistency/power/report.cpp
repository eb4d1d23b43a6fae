#include "libconsistency/power/report.hpp"

#include <fmt/format.h>

#include "libconsistency/report/json_value.hpp"
#include "libconsistency/report/page.hpp"
#include "libconsistency/report/report.hpp"

namespace consistency {
namespace {

using power::PowerReport;

std::string fault_cell(const PowerReport& power, power::Fault fault, const std::string& precision) {
  int planted = 0;
  int caught = 0;
  bool is_exercised = false;
  for (const power::FaultResult& trial : power.trials) {
    if (trial.fault != fault || trial.slot.precision != precision) continue;
    ++planted;
    caught += power.is_caught(trial) ? 1 : 0;
    is_exercised |= trial.is_exercised;
  }
  if (planted == 0) return "-";
  if (caught == planted) return "caught";
  if (!is_exercised) return "not exercised";
  return caught == 0 ? "MISSED" : fmt::format("MISSED in {} of {}", planted - caught, planted);
}

void write_tables(Page& page, const PowerReport& power) {
  Names precisions;
  Names targets;
  for (const auto& [slot, error] : power.smallest_errors) {
    add_once(precisions, slot.precision);
    add_once(targets, slot.target);
  }
  const auto row = [&](std::string_view label, const auto& cell) {
    Names cells{std::string(label)};
    for (const std::string& precision : precisions) cells.push_back(cell(precision));
    return cells;
  };

  std::vector<Names> rows{row("fault", std::identity())};
  for (const power::FaultName& name : power::faults) {
    if (name.fault >= power::Fault::in_codes &&
        std::ranges::count(power.trials, name.fault, &power::FaultResult::fault) == 0)
      continue;
    rows.push_back(row(name.text, [&](const std::string& precision) {
      return fault_cell(power, name.fault, precision);
    }));
  }
  page.table(rows);
  page.line();

  const std::map<power::FaultSite, double> errors(power.smallest_errors.begin(),
                                                  power.smallest_errors.end());
  rows = {row("smallest relative error seen", std::identity())};
  for (const std::string& target : targets) {
    rows.push_back(row(target, [&](const std::string& precision) -> std::string {
      const auto error = errors.find({precision, target});
      if (error == errors.end()) return "-";
      return std::isinf(error->second) ? "none" : fmt::format("{:g}", error->second);
    }));
  }
  page.table(rows);
  page.line();
}

/// The faults that one remedy catches, as "fault in targets (precisions)".
void write_misses(Page& page, const PowerReport& power, const std::string& remedy) {
  for (const power::FaultName& name : power::faults) {
    std::map<std::string, Names> targets;
    Names order;
    for (const power::FaultResult& trial : power.trials) {
      if (trial.fault != name.fault || power.is_caught(trial) || trial.remedy != remedy) continue;
      add_once(order, trial.slot.precision);
      targets[trial.slot.precision].push_back(
          trial.seeds_caught == 0 ? trial.slot.target
                                  : fmt::format("{} (caught on {} of {} seeds)", trial.slot.target,
                                                trial.seeds_caught, power.seed_count));
    }
    while (!order.empty()) {
      const Names shared = targets.at(order.front());
      Names alike;
      std::erase_if(order, [&](const std::string& precision) {
        if (targets.at(precision) == shared) alike.push_back(precision);
        return contains(alike, precision);
      });
      page.wrapped(fmt::format("{}, {}: {}", name.text, listed(alike), listed_briefly(shared)),
                   "  ");
    }
  }
}

JsonValue trial_node(const PowerReport& power, const power::FaultResult& trial) {
  return {{"fault", power::faults.at(static_cast<std::size_t>(trial.fault)).key},
          {"precision", trial.slot.precision},
          {"tensor", trial.slot.target},
          {"caught", power.is_caught(trial)},
          {"exercised", trial.is_exercised},
          {"seeds_caught", trial.seeds_caught},
          {"remedy", trial.remedy.empty() ? JsonValue() : JsonValue(trial.remedy)}};
}

JsonValue power_node(const PowerReport& power) {
  return {{"file", power.file},
          {"name", power.name},
          {"cases", power.cases},
          {"tolerance", power.tolerance},
          {"seeds", {{"first", power.first_seed}, {"run", power.seed_count}}},
          {"faults",
           json_list(power.trials,
                     [&](const power::FaultResult& trial) { return trial_node(power, trial); })},
          {"smallest_relative_errors", json_list(power.smallest_errors, [](const auto& entry) {
             return JsonValue{{"precision", entry.first.precision},
                              {"tensor", entry.first.target},
                              {"error", json_number(entry.second)}};
           })}};
}

}  // namespace

std::string text_report(const PowerReport& power, bool colour) {
  Page page(colour);
  page.line(fmt::format("{} ({})", power.name, power.file), Page::Style::heading);
  page.line(fmt::format("{}, tolerance {}, {}", counted(power.cases, "case"), power.tolerance,
                        range_text(power.first_seed, power.seed_count)));
  page.line();
  write_tables(page, power);

  Names remedies;
  for (const power::FaultResult& trial : power.trials) {
    if (!power.is_caught(trial)) add_once(remedies, trial.remedy);
  }
  if (std::erase(remedies, "") > 0) remedies.emplace_back();
  for (const std::string& remedy : remedies) {
    page.line(remedy.empty() ? "No change that was tried catches these on every seed:"
                             : fmt::format("To catch these, use {}:", remedy),
              Page::Style::caution);
    write_misses(page, power, remedy);
    page.line();
  }

  const auto caught = std::ranges::count_if(
      power.trials, [&](const power::FaultResult& trial) { return power.is_caught(trial); });
  page.line(fmt::format("This test catches {} of {}.", caught,
                        counted(power.trials.size(), "planted fault")),
            Page::Style::heading);
  return page.text();
}

std::string json_report(std::span<const PowerReport> powers) {
  return json_text({{"version", 1}, {"specs", json_list(powers, power_node)}});
}

}  // namespace consistency
