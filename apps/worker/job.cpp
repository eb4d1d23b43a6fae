#include "apps/worker/job.hpp"

namespace consistency::worker {
namespace {

Shape integers_in(const Json& list) {
  Shape values;
  for (const Json& item : list.as_list()) values.push_back(item.as_integer());
  return values;
}

DLDataType dlpack_type(DType dtype) {
  return {info_of(dtype).dlpack_code, static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

double number_in(const Json& value) {
  if (value.is(Json::Kind::flag)) return value.as_flag() ? 1 : 0;
  return value.number;
}

}  // namespace

Job::Job(std::string_view request) : request_(parse_json(request, "a request")) {
  const auto field = [](const Json& object, std::string_view key) -> const Json& {
    return object.require(key, "");
  };
  action = field(request_, "action").as_text();
  bytes = field(request_, "bytes").as_unsigned();
  if (const Json* const function = request_.find("function")) {
    symbol = field(*function, "call").as_text();
    const Json* const args = function->find("args");
    takes_stream = args != nullptr && std::ranges::count(args->items, "stream", &Json::literal) > 0;
  }
  for (const Json& entry : field(request_, "tensors").as_list()) {
    const DType dtype = parse_dtype(field(entry, "dtype").as_text()).value();
    tensors.push_back({field(entry, "name").as_text(), dtype, integers_in(field(entry, "shape")),
                       integers_in(field(entry, "strides")), field(entry, "start").as_unsigned(),
                       field(entry, "span").as_unsigned() * size_of(dtype),
                       field(entry, "offset").as_unsigned() * size_of(dtype),
                       field(entry, "adds").as_flag()});
  }
  for (const Json& value : field(request_, "attributes").members()) add_attribute(value);
}

void Job::add_attribute(const Json& value) {
  if (value.is(Json::Kind::null)) return;
  if (value.is(Json::Kind::text))
    return attributes_.push_back({value.key.c_str(), nullptr, 0, value.literal.c_str()});
  std::vector<double>& numbers = numbers_.emplace_back();
  if (!value.is(Json::Kind::list)) numbers.push_back(number_in(value));
  for (const Json& item : value.items) numbers.push_back(number_in(item));
  attributes_.push_back(
      {value.key.c_str(), numbers.data(), static_cast<std::int32_t>(numbers.size()), nullptr});
}

ConsistencyCall Job::call(std::span<std::byte* const> addresses, DLDeviceType device,
                          std::span<char> message) {
  borrowed_.clear();
  for (std::size_t t = 0; t < tensors.size(); ++t) {
    Tensor& tensor = tensors[t];
    // So that a scalar's shape and strides are not null.
    tensor.shape.reserve(1);
    tensor.strides.reserve(1);
    borrowed_.push_back({tensor.name.c_str(),
                         {addresses[t],
                          {device, 0},
                          static_cast<int>(tensor.shape.size()),
                          dlpack_type(tensor.dtype),
                          tensor.shape.data(),
                          tensor.strides.data(),
                          0},
                         tensor.adds ? 1 : 0});
  }
  return {sizeof(ConsistencyCall),
          request_.require("op", "").literal.c_str(),
          borrowed_.data(),
          static_cast<std::int32_t>(borrowed_.size()),
          attributes_.data(),
          static_cast<std::int32_t>(attributes_.size()),
          nullptr,
          message.data(),
          message.size()};
}

}  // namespace consistency::worker
