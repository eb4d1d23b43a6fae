#include "libconsistency/numbers/screen.hpp"

namespace consistency::reference {

Screen Screen::given(double value, DType dtype, bool is_intermediate) {
  const Tracker::Model& model = Tracker::current().model;
  const Screen number = value == -INFINITY ? exactly(value) : constant(value);
  if (!is_intermediate || !model.intermediates_are_copies)
    return model.rounds_inputs ? number.stored_in(dtype) : number;
  const double spacing = format_of(dtype).ulp(value);
  return {value, number.variance_ + store_variance(spacing)};
}

Screen Screen::narrowed(DType dtype) const {
  const FloatFormat format = format_of(dtype);
  if (is_exact() && format.round(value_) == value_) return *this;
  const double spacing = format.ulp(value_);
  return Screen(value_, variance_ + store_variance(spacing))
      .unless(!(std::abs(value_) < format.largest() / 2));
}

}  // namespace consistency::reference
