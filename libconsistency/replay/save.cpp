#include "libconsistency/replay/save.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "libconsistency/backend/recorded_backend.hpp"
#include "libconsistency/external/trace.hpp"
#include "libconsistency/io/bytes.hpp"
#include "libconsistency/io/formats.hpp"
#include "libconsistency/replay/draft.hpp"

namespace consistency::replay {
namespace {

/// Contents by file name.
using Folder = std::map<std::string, std::string>;

Json recorded_context(const Precision& precision, const std::string& file) {
  Json context = json_object();
  context.set("backend", Json::of_text(RecordedBackend::backend_name));
  context.set("dtype", Json::of_text(std::string(name_of(precision.dtype))));
  context.set("accumulate", Json::of_text(std::string(name_of(precision.accumulate))));
  if (precision.tf32) context.set("tf32", Json::of_flag(true));
  if (precision.flush_subnormals) context.set("flush_subnormals", Json::of_flag(true));
  for (const auto& [key, names] : precision.unusual_freedoms()) {
    Json& list = context.set(key, {.kind = Json::Kind::list});
    for (const std::string& name : names) list.items.push_back(Json::of_text(name));
  }
  Json dtypes = json_object();
  for (const auto& [input, dtype] : precision.input_dtypes)
    dtypes.set(input, Json::of_text(std::string(name_of(dtype))));
  if (!dtypes.items.empty()) context.set("dtypes", std::move(dtypes));
  context.set("file", Json::of_text(file));
  return context;
}

std::string recording_of(const Program& program, const Tensors& results) {
  std::map<std::string, const Tensor*> tensors;
  for (const Step& step : program.steps) {
    for (const TensorId id : step.writes) {
      if (results[id]) tensors.emplace(program.tensors[id].name, results[id].get());
    }
  }
  return io::as_safetensors(tensors);
}

bool can_be_recorded(const Failure& failure) {
  return failure.guard.empty() && failure.phase == Phase::train;
}

/// Puts the traces in the reference's place, so that the failure replays without its code.
void add_traces(const Spec& spec, Json& root, Folder& folder) {
  // Not .json, which a run on the folder would take for a spec.
  const std::string file = "reference.trace";
  std::vector<const Trace*> traces;
  Names graphs;
  std::map<std::string, const Tensor*> constants;
  for (const Context& context : spec.contexts) {
    if (std::ranges::count(traces, context.trace.get()) > 0) continue;
    for (const auto& [name, values] : context.trace->constants)
      constants[fmt::format("{}.{}", traces.size(), name)] = values.get();
    graphs.push_back(traces.emplace_back(context.trace.get())->graph.text());
  }
  folder[file] = fmt::format("{{\"version\": {}, \"traces\": [\n{}\n]}}\n", Trace::version,
                             fmt::join(graphs, ",\n"));
  if (!constants.empty()) folder[file + ".safetensors"] = io::as_safetensors(constants);
  root.set("reference", json_object()).set("file", Json::of_text(file));
}

Folder contents_for(const Spec& spec, const Failure& failure) {
  Draft draft = Draft::of(spec, failure);
  make_paths_absolute(draft.root, "");
  Folder folder;
  if (spec.program.has_traces) add_traces(spec, draft.root, folder);
  if (can_be_recorded(failure)) {
    std::vector<Json>& contexts = draft.root.find("contexts")->items;
    contexts.clear();
    for (const int side : std::set{failure.a_context, failure.b_context}) {
      if (side == reference_context) continue;
      const std::string file = fmt::format("ctx{}.safetensors", side);
      contexts.push_back(recorded_context(failure.evidence->precisions.at(side), file));
      folder[file] = recording_of(spec.program, failure.evidence->results.at(side));
    }
  }

  constexpr const char* inputs_file = "inputs.safetensors";
  std::map<std::string, const Tensor*> inputs;
  folder["spec.json"] = draft.text([&](const std::string& name, const Tensor& values) {
    inputs[name] = &values;
    Json entry = json_object();
    entry.set("file", Json::of_text(inputs_file));
    return entry;
  });
  folder[inputs_file] = io::as_safetensors(inputs);
  return folder;
}

/// A folder that is there already is kept, and this one takes the next free name.
std::filesystem::path write_folder(const Folder& folder, const std::filesystem::path& wanted) {
  // Hidden, so that a run on the parent never meets half a folder.
  const std::filesystem::path part =
      wanted.parent_path() / fmt::format(".{}.{}.part", wanted.filename().string(), getpid());
  std::error_code error;
  try {
    if (!create_directories(part, error) && error)
      io::reject(part.string(), "cannot be made: " + error.message());
    for (const auto& [name, contents] : folder) io::write_file(part / name, contents);
    for (int copy = 1;; ++copy) {
      std::filesystem::path target =
          copy == 1 ? wanted.string() : fmt::format("{}-{}", wanted.string(), copy);
      rename(part, target, error);
      if (!error) return target;
      if (!exists(target)) io::reject(target.string(), "cannot be written: " + error.message());
    }
  } catch (...) {
    remove_all(part, error);
    throw;
  }
}

std::string folder_name(const CaseReport& report, Seed seed) {
  const std::string stem =
      report.file == "-" ? report.op : std::filesystem::path(report.file).stem().string();
  return fmt::format("{}{}-seed{}", stem.substr(0, 100),
                     report.matrix_index ? fmt::format("-case{}", *report.matrix_index) : "", seed);
}

}  // namespace

std::vector<Saved> save_failures(const Spec& spec, const CaseReport& report,
                                 const std::filesystem::path& parent) {
  std::vector<Saved> saved;
  std::set<std::tuple<Seed, int, int, bool>> done;
  for (const Finding& finding : findings_of({&report, 1})) {
    const Failure& failure = *finding.failure;
    // An inference failure is not saved after a training failure of the same pair.
    const bool is_covered =
        failure.phase == Phase::predict &&
        done.contains({failure.seed, failure.a_context, failure.b_context, true});
    if (!failure.evidence || (is_covered && failure.guard.empty()) ||
        !done.emplace(failure.seed, failure.a_context, failure.b_context, can_be_recorded(failure))
             .second)
      continue;
    const std::filesystem::path folder =
        write_folder(contents_for(spec, failure), parent / folder_name(report, failure.seed));
    saved.push_back({folder / "spec.json", !can_be_recorded(failure)});
  }
  return saved;
}

Saved save_specs(const Json& specs, const CaseReport& report, const std::filesystem::path& parent) {
  const Folder folder{{"spec.json", specs.text() + "\n"}};
  return {write_folder(folder, parent / folder_name(report, report.first_seed)) / "spec.json",
          true};
}

}  // namespace consistency::replay
