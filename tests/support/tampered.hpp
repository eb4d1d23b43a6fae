#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/backend/kernel.hpp"
#include "libconsistency/run/sweep.hpp"

namespace consistency::test {

/// Runs in place of a kernel's forward or backward call; `real` is the correct one.
using Tampering =
    std::function<void(const Call& call, const std::function<void(const Call&)>& real)>;

struct Bug {
  std::string op;
  Tampering forward = nullptr;
  Tampering backward = nullptr;
  std::function<void(Contract&)> amend_contract = nullptr;
};

/// The built-in catalogue, with a backend "faulty": the CPU kernels with `fault` planted.
Catalogue with_fault(const Bug& fault);

/// Checks seed 0 against that catalogue. `body` is a spec without its outer braces.
CaseReport check_with(const Bug& fault, const std::string& body);

double get(const View& view, Index i);
void put(const View& view, Index i, double value);

/// A forward fault that replaces each element of the first result with `change(index, value)`.
Tampering changing_output(const std::function<double(Index, double)>& change);

}  // namespace consistency::test
