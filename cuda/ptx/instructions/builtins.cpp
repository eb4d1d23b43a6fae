#include "cuda/ptx/instructions/builtins.hpp"

#include <fmt/printf.h>

#include "cuda/ptx/instructions/memory.hpp"

namespace consistency::cuda::ptx {
namespace {

std::string text_at(Warp& warp, unsigned lane, Bits address) {
  std::string text;
  while (const char c = static_cast<char>(*warp.peek(lane, address++, 1))) text += c;
  return text;
}

/// One conversion, such as "%-8.3f". Its argument is the next in the buffer at `next`.
std::string converted(Warp& warp, unsigned lane, const std::string& conversion, Bits& next) {
  const char kind = conversion.back();
  if (kind == '%') return "%";
  const bool is_real = std::string_view("aAeEfFgG").find(kind) != std::string_view::npos;
  const bool is_wide = is_real || conversion.find_first_of("lzjtsp") != std::string::npos;
  const unsigned size = is_wide ? 8 : 4;
  next = (next + size - 1) / size * size + size;
  const Bits bits = load_bits(warp.peek(lane, next - size, size), size);
  try {
    if (is_real) return fmt::sprintf(conversion, std::bit_cast<double>(bits));
    if (kind == 's') return fmt::sprintf(conversion, text_at(warp, lane, bits));
    if (kind == 'p') return fmt::format("{:#x}", bits);
    return is_wide ? fmt::sprintf(conversion, static_cast<long long>(bits))
                   : fmt::sprintf(conversion, static_cast<int>(bits));
  } catch (const fmt::format_error&) {
    return conversion;
  }
}

Bits print(Warp& warp, unsigned lane, std::span<const Bits> arguments) {
  const std::string format = text_at(warp, lane, arguments[0]);
  std::string text;
  Bits next = arguments[1];
  for (std::size_t at = 0; at < format.size(); ++at) {
    const std::size_t end =
        format[at] == '%' ? format.find_first_of("%aAcdeEfFgGiopsuxX", at + 1) : std::string::npos;
    text += end == std::string::npos ? format.substr(at, 1)
                                     : converted(warp, lane, format.substr(at, end - at + 1), next);
    if (end != std::string::npos) at = end;
  }
  std::fputs(text.c_str(), stdout);
  return 0;
}

Bits fail_assertion(Warp& warp, unsigned lane, std::span<const Bits> arguments) {
  const std::string file = text_at(warp, lane, arguments[1]);
  warp.watcher().fail(
      "crashed", fmt::format("in {}, the assertion {} failed at {}", warp.block.launch.kernel.name,
                             text_at(warp, lane, arguments[0]),
                             sim::site_text({file.c_str(), static_cast<int>(arguments[2])})));
}

}  // namespace

Builtin find_builtin(std::string_view name, std::size_t arguments) {
  if (name == "vprintf" && arguments == 2) return print;
  return name == "__assertfail" && arguments == 5 ? fail_assertion : nullptr;
}

}  // namespace consistency::cuda::ptx
