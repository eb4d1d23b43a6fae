#include "apps/outputs.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "apps/console.hpp"
#include "libconsistency/io/bytes.hpp"
#include "libconsistency/io/limits.hpp"

namespace consistency::app {
namespace {

using Printer = std::string (*)(std::span<const CaseReport>);

Printer printer_for(const std::filesystem::path& file) {
  const std::string extension = lowercase(file.extension().string());
  if (extension == ".json") return json_report;
  if (extension == ".xml") return junit_report;
  if (extension == ".html") return html_report;
  throw BadInput(fmt::format("--report: \"{}\" must end in .json, .xml or .html.", file.string()));
}

std::string printed(Format format, std::span<const CaseReport> reports) {
  switch (format) {
    case Format::json: return json_report(reports);
    case Format::junit: return junit_report(reports);
    case Format::github: return github_report(reports);
    default: return text_report(reports, wants_colour());
  }
}

/// Guards against `--report *.json`, which would overwrite a spec.
bool holds_a_spec(const std::filesystem::path& file) {
  if (std::error_code ignored; printer_for(file) != json_report || !is_regular_file(file, ignored))
    return false;
  const std::string text = lowercase(io::read_file(file, 0, limits::spec_bytes));
  return text.find("inputs") != std::string::npos && text.find(R"("verdict")") == std::string::npos;
}

}  // namespace

void check_outputs(const Outputs& outputs) {
  for (const std::filesystem::path file : outputs.files) {
    if (holds_a_spec(file))
      throw BadInput(fmt::format("--report: \"{}\" holds a spec, which the report would replace.",
                                 file.string()));
    const std::filesystem::path folder = file.has_parent_path() ? file.parent_path() : ".";
    if (access(folder.c_str(), W_OK) != 0)
      throw BadInput(
          fmt::format("--report: the folder {} is missing or cannot be written.", folder.string()));
  }
}

void check_save_folder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error || access(folder.c_str(), W_OK) != 0)
    throw BadInput(fmt::format("--save: the folder \"{}\" cannot be made or written.", folder));
}

bool shows_maps(const Outputs& outputs) {
  return (outputs.format == Format::text && !outputs.is_quiet && wants_colour()) ||
         std::ranges::count(outputs.files, &html_report, printer_for) > 0;
}

// The files come first, since standard output may be a pipe that closes.
Status deliver(const Outputs& outputs, std::span<const CaseReport> reports) {
  Status status = status_of(reports);
  for (const std::string& file : outputs.files) {
    try {
      io::write_file(file, printer_for(file)(reports));
    } catch (const BadInput& error) {
      notify(error.what());
      status = Status::bad_input;
    }
  }
  if (!outputs.is_quiet) print(printed(outputs.format, reports));
  return status;
}

}  // namespace consistency::app
