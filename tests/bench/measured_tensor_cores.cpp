// usage: measured_tensor_cores FOLDER
// Compares the models of the tensor cores with results measured on devices, bit for bit. FOLDER is
// laid out as Khattak and Mikaitis publish theirs: DEVICE/TYPE/a_DEVICE_TYPE.txt and so on.
#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <vector>

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/core/tensor_core.hpp"

namespace consistency::bench {
namespace {

namespace fs = std::filesystem;
using Operands = TensorCore::Operands;

/// Each word is the bits of an f32.
std::vector<float> read_floats(const fs::path& file, int base) {
  std::vector<float> values;
  std::ifstream stream(file);
  for (std::string word; stream >> word;)
    values.push_back(
        std::bit_cast<float>(static_cast<std::uint32_t>(std::stoul(word, nullptr, base))));
  return values;
}

/// Hopper's fp8 results in f32 were measured with `wgmma`, and all others with `mma.sync`.
const TensorCore& model_of(const std::string& device, Operands operands, DType result) {
  const bool is_ampere_like =
      device == "A100" || device == "A2" || device == "Ada" || device == "L40S";
  std::string_view family = device == "V100" ? "V100" : is_ampere_like ? "A100" : "H100";
  if (operands == Operands::fp8 && is_ampere_like) family = "Ada";
  if (operands == Operands::fp8 && device == "B200") family = "B200";
  const bool widens =
      operands == Operands::fp8 && (family == "B200" || (family == "H100" && result == DType::f16));
  return *std::ranges::find_if(tensor_cores, [&](const TensorCore& core) {
    return core.device == family && core.operands == operands &&
           widens == (core.route == TensorCore::Route::through_f16);
  });
}

/// The samples, and how many of them differ.
std::pair<std::size_t, std::size_t> compare(const fs::path& folder, DType result) {
  const std::map<std::string, std::pair<Operands, FloatFormat>> types{
      {"fp16", {Operands::f16, format_of(DType::f16)}},
      {"bf16", {Operands::bf16, format_of(DType::bf16)}},
      {"tf32", {Operands::tf32, tf32_format}},
      {"E4M3", {Operands::fp8, format_of(DType::e4m3)}},
      {"E5M2", {Operands::fp8, format_of(DType::e5m2)}}};
  const std::string type = folder.filename(), device = folder.parent_path().filename();
  const auto read = [&](char name, std::string_view of_type, int base) {
    return read_floats(folder / fmt::format("{}_{}_{}.txt", name, device, of_type), base);
  };
  const std::vector<float> d = read('d', result == DType::f16 ? "fp16" : "fp32", 2);
  if (d.empty()) return {};
  const std::vector<float> a = read('a', type, 16), b = read('b', type, 16),
                           c = read('c', "fp32", 2);
  const auto& [operands, format] = types.at(type);
  const TensorCore& core = model_of(device, operands, result);
  const bool starts_from_zero = core.device == "H100" && core.sum_bits < 23;

  const std::size_t depth = a.size() / d.size();
  std::size_t different = 0;
  for (std::size_t i = 0; i < d.size(); ++i) {
    const auto start =
        static_cast<float>(starts_from_zero ? 0 : format_of(result).round(double{c.at(i)}));
    const float modelled = core.multiply_add(std::span(a).subspan(i * depth, depth),
                                             std::span(b).subspan(i * depth, depth), start,
                                             {format, format, format_of(result)});
    different += modelled != d[i] ? 1 : 0;
  }
  return {d.size(), different};
}

bool run(const fs::path& root) {
  std::map<std::string, std::pair<std::size_t, std::size_t>> by_device;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
    if (!entry.is_directory() || fs::equivalent(entry.path().parent_path(), root)) continue;
    for (const DType result : {DType::f32, DType::f16}) {
      const auto [samples, different] = compare(entry.path(), result);
      auto& totals = by_device[entry.path().parent_path().filename()];
      totals = {totals.first + samples, totals.second + different};
    }
  }
  fmt::print("| device | samples | different |\n|---|--:|--:|\n");
  for (const auto& [device, totals] : by_device)
    fmt::print("| {} | {} | {} |\n", device, totals.first, totals.second);
  return !by_device.empty() && std::ranges::all_of(by_device, [](const auto& row) {
    return row.second.first > 0 && row.second.second == 0;
  });
}

}  // namespace
}  // namespace consistency::bench

int main(int argc, char** argv) try {
  return consistency::bench::run(argc > 1 ? argv[1] : ".") ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
