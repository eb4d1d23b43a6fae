#include <fmt/format.h>

#include "apps/commands.hpp"
#include "apps/console.hpp"
#include "libconsistency/report/page.hpp"

namespace consistency::app {

Status run(const ContextsArguments& /*arguments*/, const Catalogue& catalogue) {
  for (const auto& backend : catalogue.backends) {
    const Availability availability = backend->availability();
    const std::string stands_for = backend->resolved().name();
    print(fmt::format(
        "{:<10} {:<12} {}\n", backend->name(), availability.available ? "available" : "unavailable",
        stands_for == backend->name() ? availability.detail : "runs on " + stands_for));
    Page page(false);
    page.wrapped(backend->coverage(), std::string(24, ' '));
    print(page.text());
  }
  print("\nA context is BACKEND:DTYPE, such as cpu:f32. The dtypes are f64, f32, f16 and bf16.\n");
  return Status::pass;
}

}  // namespace consistency::app
