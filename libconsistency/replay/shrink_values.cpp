#include <fmt/format.h>

#include "libconsistency/replay/shrinker.hpp"

namespace consistency::replay {
namespace {

/// Larger tensors are too long to read, so they are left to be drawn if possible.
constexpr Index most_to_write = 1024;

double to_digits(double value, int digits) {
  return std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
}

/// Simplifies the values of one tensor.
class ValueShrinker {
 public:
  ValueShrinker(Shrinker& shrinker, std::string name)
      : shrinker_(shrinker), name_(std::move(name)) {}

  bool run() {
    const Index size = values().size();
    if (replace(0, size, [](double /*value*/) { return 0; })) return true;
    if (size > most_to_write && draw_instead()) return true;

    bool has_shrunk = false;
    for (Index length = (size + 1) / 2; length > size / most_to_write;
         length = length == 1 ? 0 : (length + 1) / 2) {
      for (Index first = 0; first < size; first += length)
        has_shrunk |=
            replace(first, std::min(size, first + length), [](double /*value*/) { return 0; });
    }
    for (Index i = 0; size <= most_to_write && i < size; ++i) has_shrunk |= shorten(i);
    return has_shrunk;
  }

 private:
  const Tensor& values() const { return *shrinker_.best().values.at(name_); }

  bool draw_instead() {
    Draft candidate = shrinker_.best();
    candidate.values.erase(name_);
    return shrinker_.accept(std::move(candidate));
  }

  bool shorten(Index i) {
    const double value = values().at(i);
    if (!is_float(values().dtype()) || !std::isfinite(value)) return false;
    for (const int digits : {1, 2, 3, 5, 7, 9}) {
      if (to_digits(value, digits) == value) return false;
      if (replace(i, i + 1, [=](double own) { return to_digits(own, digits); })) return true;
    }
    return false;
  }

  template <class Change>
  bool replace(Index first, Index end, Change change) {
    if (shrinker_.is_out_of_time()) return false;
    const Tensor& before = values();
    Tensor after(is_float(before.dtype()) ? DType::f64 : before.dtype(), before.shape());
    convert(before.view(), after.view());
    bool differs = false;
    for (Index i = first; i < end; ++i) {
      after.set(i, change(before.at(i)));
      differs |= after.at(i) != before.at(i);
    }
    if (!differs) return false;
    Draft candidate = shrinker_.best();
    candidate.values[name_] = share(std::move(after));
    return shrinker_.accept(std::move(candidate));
  }

  Shrinker& shrinker_;
  std::string name_;
};

}  // namespace

bool shrink_values(Shrinker& shrinker) {
  Names names;
  for (const auto& [name, values] : shrinker.best().values) names.push_back(name);
  bool has_shrunk = false;
  for (const std::string& name : names) has_shrunk |= ValueShrinker(shrinker, name).run();
  return has_shrunk;
}

}  // namespace consistency::replay
