#pragma once

#include "apps/arguments.hpp"
#include "libconsistency/report/report.hpp"

// One file for each command. Each may throw BadInput or CannotTest.
namespace consistency::app {

Status run(const CheckArguments& arguments, const Catalogue& catalogue);
Status run(const ModuleArguments& arguments, const Catalogue& catalogue);
[[noreturn]] Status run(const SimulateArguments& arguments, const Catalogue& catalogue);
Status run(const PowerArguments& arguments, const Catalogue& catalogue);
Status run(const HuntArguments& arguments, const Catalogue& catalogue);
Status run(const ShrinkArguments& arguments, const Catalogue& catalogue);
Status run(const MergeArguments& arguments, const Catalogue& catalogue);
Status run(const ValidateArguments& arguments, const Catalogue& catalogue);
Status run(const InitArguments& arguments, const Catalogue& catalogue);
Status run(const OpsArguments& arguments, const Catalogue& catalogue);
Status run(const ContextsArguments& arguments, const Catalogue& catalogue);
Status run(const SchemaArguments& arguments, const Catalogue& catalogue);

}  // namespace consistency::app
