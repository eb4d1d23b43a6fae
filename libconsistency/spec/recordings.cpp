#include "libconsistency/spec/sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "libconsistency/backend/recorded_backend.hpp"
#include "libconsistency/compare/comparison.hpp"
#include "libconsistency/random/counter_stream.hpp"
#include "libconsistency/spec/stated_dtypes.hpp"

namespace consistency::spec {
namespace {

/// Loads one `recorded` context's file, and matches its tensors to the program's by name.
class RecordingReader {
 public:
  RecordingReader(const Json& root, const Json& entry, Files& files, Spec& spec, Context& context)
      : root_(root),
        path_(entry.require("file", "Name the tensor file that holds the results.")),
        files_(files),
        spec_(spec),
        program_(spec.program),
        context_(context),
        dtypes_(storage_dtypes(program_, context.precision)),
        unclaimed_(files.names(path_)) {
    if (const Json* const phase = entry.find("phase")) read_phase(*phase);
    const Json* const tensor = entry.find("tensor");
    if (unclaimed_ == Names{""}) {
      unclaimed_ = {tensor != nullptr ? tensor->as_text()
                                      : program_.tensors[program_.outputs.front()].name};
    } else if (tensor != nullptr) {
      tensor->fail("only a .npy file needs this, since other files name their tensors. Remove it.");
    }
  }

  void read() {
    const Names held = unclaimed_;
    bool has_gradients = false;
    context_.recording.resize(program_.tensors.size());
    for (const Step& step : program_.steps) {
      for (const TensorId id : step.writes) {
        context_.recording[id] = take(id);
        has_gradients |= context_.recording[id] && step.kind != Step::Kind::forward;
      }
    }
    require_some_result(held);
    if (has_gradients && context_.recorded_phase == Phase::predict)
      path_.fail(fmt::format(
          R"({} holds gradients, which inference does not give. Remove them, or set "phase" to "train".)",
          path_.literal));
    if (has_gradients) require_head_grad();
    for (Draw& draw : spec_.draws) {
      if (has_gradients || std::ranges::count(program_.inputs, draw.tensor) > 0)
        settle_source(draw);
    }
    add_notes();
  }

 private:
  void read_phase(const Json& phase) {
    if (phase.as_choice({"train", "predict"}, "phase") == "train") return;
    if (std::ranges::count(program_.phases(), Phase::predict) == 0)
      phase.fail("an optimizer has no inference pass. Remove this.");
    context_.recorded_phase = Phase::predict;
  }

  /// Claims the file's tensor for `id`, or returns null. Results claim their names before inputs
  /// do, so an optimizer's `weight` is taken as its result.
  SharedTensor take(TensorId id) {
    const TensorInfo& tensor = program_.tensors[id];
    if (std::erase(unclaimed_, tensor.name) == 0) return nullptr;
    SharedTensor saved = read_as(tensor, dtypes_[id]);
    if (!tensor.is_variable()) return saved;
    if (saved->dtype() != dtypes_[id])
      files_.count_copy(path_, saved->size() * size_of(dtypes_[id]));
    SharedTensor stored = stored_as(saved, dtypes_[id]);
    const bool is_rounded = !identical(*saved, *stored_as(stored, saved->dtype()));
    if (is_rounded || is_narrower(saved->dtype(), stored->dtype())) {
      other_dtypes_[fmt::format("{}, and {} as {}", name_of(saved->dtype()),
                                is_rounded ? "rounded to be judged" : "judged",
                                name_of(stored->dtype()))]
          .push_back(tensor.name);
    }
    return stored;
  }

  /// Frameworks disagree on whether a statistic or a scale keeps the axes that it was taken over.
  SharedTensor read_as(const TensorInfo& tensor, DType dtype) const {
    const Shape found = files_.shape(path_, tensor.name);
    const bool is_packed = is_nibble(dtype) && found != tensor.shape;
    const bool is_loose = tensor.full_precision || is_packed;
    SharedTensor saved =
        is_loose ? files_.read(path_, tensor.name) : files_.read(path_, tensor.name, tensor.shape);
    if (tensor.dtype || saved->dtype() == DType::raw)
      saved = decoded(saved, dtype, path_.place, is_packed);
    if (saved->shape() == tensor.shape) return saved;
    if (squeezed(saved->shape()) != squeezed(tensor.shape))
      return files_.read(path_, tensor.name, tensor.shape);  // It says what is wrong.
    Tensor reshaped(saved->dtype(), tensor.shape);
    convert(saved->view(), reshaped.view());
    return share(std::move(reshaped));
  }

  /// A wrong dtype or a misspelt name would otherwise go unnoticed.
  void add_notes() const {
    for (const auto& [treatment, names] : other_dtypes_) {
      context_.notes.push_back(fmt::format("has {} saved as {}", listed_briefly(names), treatment));
    }
    const Names unused = files_.unread(path_);
    if (!unused.empty())
      context_.notes.push_back(
          fmt::format("has {}, which the spec has no use for", listed_briefly(unused)));
  }

  void require_some_result(const Names& held) const {
    Names wanted;
    for (const TensorId id : program_.compared(Phase::train)) {
      if (context_.recording[id]) return;
      wanted.push_back(program_.tensors[id].name);
    }
    path_.fail(fmt::format(
        "{} holds {}, so nothing would be compared. Save {} in it, by name.", path_.literal,
        held.empty() ? "no tensor" : "only " + listed_briefly(held), listed(wanted, "or")));
  }

  void require_head_grad() const {
    const Json* const given = root_.find("gradients");
    const auto is_given = [&](TensorId id) {
      return given->find(program_.tensors[id].name) != nullptr;
    };
    if (root_.find("head_grad") == nullptr &&
        (given == nullptr || !std::ranges::all_of(program_.head_grads, is_given))) {
      path_.fail(fmt::format(
          R"({0} holds gradients, but the spec does not say what flowed into the backward pass. )"
          R"(Set "head_grad" to "ones", "output" or {{"file": "{0}"}}.)",
          path_.literal));
    }
  }

  void settle_source(Draw& draw) {
    const TensorInfo& tensor = program_.tensors[draw.tensor];
    const SharedTensor recorded = take(draw.tensor);
    if (recorded) draw.special.reset();  // What was recorded already has them.
    if (!is_random(draw.distribution)) {
      if (recorded) require_same(*recorded, draw);
    } else if (recorded) {
      draw.replaced = std::exchange(draw.distribution, Given{recorded});
    } else if (spec_.generator.numpy && spec_.seed) {
      spec_.seed_fixed_by = path_.place;
    } else {
      const bool is_input = std::ranges::count(program_.inputs, draw.tensor) > 0;
      path_.fail(fmt::format(
          "{} does not hold the input {}, and a random one would not be what it was recorded on. "
          "{}",
          path_.literal, tensor.name,
          is_input ? R"(Give it a "file" or "values", or save it there if no result has its name.)"
                   : "Save it there under that name."));
    }
  }

  void require_same(const Tensor& recorded, const Draw& source) const {
    const TensorInfo& tensor = program_.tensors[source.tensor];
    CounterStream unused(0, "");
    const SharedTensor stated =
        draw_as(recorded.dtype(), source.distribution, tensor.shape, unused);
    if (identical(recorded, *stated)) return;
    const Comparison comparison = compare(recorded, *stated, {});
    if (comparison.failed == 0) return;
    path_.fail(fmt::format(
        "{} was recorded on another {} than the spec's: at {} it has {}, not {}. Use the same "
        "inputs; if it was saved after the run, the kernel modified it.",
        path_.literal, tensor.name, location_text(unravel(comparison.worst, tensor.shape)),
        recorded.at(comparison.worst), stated->at(comparison.worst)));
  }

  const Json& root_;
  const Json& path_;
  Files& files_;
  Spec& spec_;
  const Program& program_;
  Context& context_;
  std::vector<DType> dtypes_;
  Names unclaimed_;
  std::map<std::string, Names> other_dtypes_;
};

}  // namespace

void read_recordings(const Json& root, Files& files, Spec& spec) {
  // The widest recording supplies the inputs, since the others can be rounded from it.
  std::vector<std::size_t> order(spec.contexts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::size_t i, std::size_t j) {
    return is_narrower(spec.contexts[j].precision.dtype, spec.contexts[i].precision.dtype);
  });
  for (const std::size_t i : order) {
    if (spec.contexts[i].backend != RecordedBackend::backend_name) continue;
    RecordingReader(root, root.find("contexts")->items[i], files, spec, spec.contexts[i]).read();
  }
}

}  // namespace consistency::spec
