#include "libconsistency/run/draws.hpp"

#include <fmt/format.h>

#include "libconsistency/compare/comparison.hpp"
#include "libconsistency/random/counter_stream.hpp"
#include "libconsistency/random/numpy_stream.hpp"

namespace consistency {
namespace {

NumpyStream numpy_stream(const Generator& generator, Seed seed) {
  NumpyStream stream(seed);
  for (const Generator::Skip& skip : generator.skips) {
    switch (skip.kind) {
      case Generator::Skip::Kind::normal: stream.skip_normal(skip.count); break;
      case Generator::Skip::Kind::uniform: stream.skip_uniform(skip.count); break;
      case Generator::Skip::Kind::uint32: stream.skip_uint32(skip.count); break;
    }
  }
  return stream;
}

/// Where a recording holds what the stream would draw next, its script drew that too, and the later
/// inputs came after it.
void skip_if_drawn(const Tensor& recorded, const Distribution& distribution, NumpyStream& stream) {
  NumpyStream ahead = stream;
  const SharedTensor drawn = draw(distribution, recorded.shape(), ahead);
  Allowance rounding;
  if (is_float(recorded.dtype())) {
    // The script may have rounded through f32.
    const FloatFormat format = format_of(narrower(recorded.dtype(), DType::f32));
    rounding = {2 * format.unit_roundoff(), format.ulp(0.0)};
  }
  if (compare(recorded, *drawn, rounding).failed == 0) stream = ahead;
}

SharedTensor rounded(const SharedTensor& drawn, const SourceFormat& target) {
  if (target.format == format_of(target.dtype)) return stored_as(drawn, target.dtype);
  Tensor tensor(target.dtype, drawn->shape());
  for (Index i = 0; i < tensor.size(); ++i) tensor.set(i, target.format.round(drawn->at(i)));
  return share(std::move(tensor));
}

void check_values(const Spec& spec, const Draw& draw, const Tensor& values) {
  for (const Node& node : spec.program.nodes) {
    for (std::size_t port = 0; port < node.inputs.size(); ++port) {
      const auto problem_of = node.port(port).value_problem;
      if (problem_of == nullptr || node.inputs[port] != draw.tensor) continue;
      if (const std::string problem = problem_of(node, values); !problem.empty())
        draw.place.fail(problem);
    }
  }
}

bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::boolean; }

/// Rounding such a value would hide a fraction, or one that is out of range.
void check_integers(const Draw& draw, const Tensor& values, DType dtype) {
  for (Index i = 0; dtype != DType::i64 && values.dtype() != dtype && i < values.size(); ++i) {
    if (!holds(dtype, values.at(i)))
      draw.place.fail(
          fmt::format("this has the value {}, and {} holds the whole numbers from {} to {}.",
                      values.at(i), name_of(dtype), lowest_in(dtype), highest_in(dtype)));
  }
}

/// Seed 0 takes the very tensor that later seeds draw like.
Distribution distribution_of(const Draw& draw, Seed seed) {
  const auto* const like = std::get_if<Like>(&draw.distribution);
  return like != nullptr && seed == 0 ? Distribution(Given{like->tensor}) : draw.distribution;
}

/// None where `--edges` leaves the source alone.
std::optional<EdgeTarget> edge_target(const Spec& spec, const Draw& draw,
                                      const FloatFormat& format) {
  const Program& program = spec.program;
  if (!spec.edges || std::ranges::count(program.inputs, draw.tensor) == 0) return {};
  const bool is_first_input = draw.tensor == program.nodes.front().inputs.front();
  return EdgeTarget{program.tensors[draw.tensor].name, draw.lattice, is_first_input, format};
}

}  // namespace

Tensors draw_sources(const Spec& spec, Seed seed) {
  std::optional<NumpyStream> numpy;
  if (spec.generator.numpy) numpy = numpy_stream(spec.generator, seed);
  Tensors drawn(spec.program.tensors.size());
  for (const Draw& source : spec.draws) {
    const TensorInfo& tensor = spec.program.tensors[source.tensor];
    CounterStream own(seed, tensor.name);
    drawn[source.tensor] = draw(distribution_of(source, seed), tensor.shape,
                                numpy ? static_cast<RandomStream&>(*numpy) : own);
    if (numpy && source.replaced) skip_if_drawn(*drawn[source.tensor], *source.replaced, *numpy);
    if (!source.special) continue;
    const SharedTensor& plain = drawn[source.tensor];
    drawn[source.tensor] =
        with_special(*(tensor.dtype == DType::boolean ? stored_as(plain, DType::boolean) : plain),
                     *source.special, seed);
  }
  return drawn;
}

Tensors draw_sources_for(const Spec& spec, const SourceFormats& formats, Seed seed) {
  const auto is_special = [](const Draw& source) { return source.special.has_value(); };
  if (spec.generator.numpy || std::ranges::any_of(spec.draws, is_special))
    return with_edges(spec, draw_sources(spec, seed), formats, seed);
  Tensors drawn(spec.program.tensors.size());
  for (std::size_t i = 0; i < spec.draws.size(); ++i) {
    const Draw& source = spec.draws[i];
    const auto& [format, dtype] = formats[i];
    const TensorInfo& tensor = spec.program.tensors[source.tensor];
    CounterStream own(seed, tensor.name);
    const std::optional<EdgeTarget> target = edge_target(spec, source, format);
    const ValueEdit edit = target ? edge_cases(source.distribution, *target, seed) : nullptr;
    // An index must be checked before it is rounded, and no value may be rounded twice.
    drawn[source.tensor] =
        !is_integer(dtype) && format == format_of(dtype)
            ? draw_as(dtype, distribution_of(source, seed), tensor.shape, own, edit)
            : edited(draw(distribution_of(source, seed), tensor.shape, own), edit);
  }
  return drawn;
}

SourceFormats source_formats(const Spec& spec, const Precision& precision) {
  const std::vector<DType> dtypes = storage_dtypes(spec.program, precision);
  SourceFormats formats;
  for (const Draw& draw : spec.draws)
    formats.push_back({format_of(dtypes[draw.tensor]), dtypes[draw.tensor]});
  return formats;
}

SourceFormats common_formats(const SourceFormats& a, const SourceFormats& b) {
  SourceFormats formats;
  for (std::size_t i = 0; i < a.size(); ++i) {
    formats.push_back({common_format(a[i].format, b[i].format), narrower(a[i].dtype, b[i].dtype)});
  }
  return formats;
}

Tensors with_edges(const Spec& spec, Tensors drawn, const SourceFormats& formats, Seed seed) {
  for (std::size_t i = 0; i < spec.draws.size(); ++i) {
    const Draw& source = spec.draws[i];
    if (const std::optional<EdgeTarget> target = edge_target(spec, source, formats[i].format))
      drawn[source.tensor] =
          edited(drawn[source.tensor], edge_cases(source.distribution, *target, seed));
  }
  return drawn;
}

Tensors own_sources(const Spec& spec, const Precision& precision, Seed seed) {
  const SourceFormats formats = source_formats(spec, precision);
  return round_sources(spec, draw_sources_for(spec, formats, seed), formats);
}

Tensors round_sources(const Spec& spec, const Tensors& drawn, const SourceFormats& formats) {
  Tensors sources(drawn.size());
  for (std::size_t i = 0; i < spec.draws.size(); ++i) {
    const TensorId id = spec.draws[i].tensor;
    if (is_integer(formats[i].dtype)) check_integers(spec.draws[i], *drawn[id], formats[i].dtype);
    // An index is checked first, since rounding it would hide a fraction.
    if (formats[i].dtype == DType::i64) check_values(spec, spec.draws[i], *drawn[id]);
    sources[id] = rounded(drawn[id], formats[i]);
    if (spec.program.tensors[id].layout == Layout::broadcast)
      sources[id] = first_slice_repeated(*sources[id]);
    if (formats[i].dtype != DType::i64) check_values(spec, spec.draws[i], *sources[id]);
  }
  return sources;
}

}  // namespace consistency
