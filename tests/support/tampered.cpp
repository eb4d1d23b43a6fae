#include "tests/support/tampered.hpp"

#include "libconsistency/backend/kernel_backend.hpp"
#include "ops/builtin.hpp"
#include "tests/support/harness.hpp"

namespace consistency::test {
namespace {

class TamperedKernel final : public Kernel {
 public:
  TamperedKernel(std::unique_ptr<Kernel> real, Bug fault)
      : real_(std::move(real)), fault_(std::move(fault)) {}

  Contract contract() const override {
    Contract contract = real_->contract();
    if (fault_.amend_contract) fault_.amend_contract(contract);
    return contract;
  }

  void forward(const Call& call) const override {
    const auto real = [&](const Call& passed) { real_->forward(passed); };
    fault_.forward ? fault_.forward(call, real) : real(call);
  }

  void backward(const Call& call) const override {
    const auto real = [&](const Call& passed) { real_->backward(passed); };
    fault_.backward ? fault_.backward(call, real) : real(call);
  }

 private:
  std::unique_ptr<Kernel> real_;
  Bug fault_;
};

}  // namespace

Catalogue with_fault(const Bug& fault) {
  KernelTable kernels = ops::cpu_kernels();
  kernels.set(fault.op, [fault, real = kernels](const Node& node, DType accumulate) {
    return std::make_unique<TamperedKernel>(real.create(node, accumulate), fault);
  });
  Catalogue catalogue = ops::builtin_catalogue();
  catalogue.backends.push_back(std::make_unique<KernelBackend>(
      KernelBackend::Parts{"faulty", kernels, [] { return Availability(); },
                           [] { return std::make_unique<HostDevice>(); }}));
  return catalogue;
}

CaseReport check_with(const Bug& fault, const std::string& body) {
  const Catalogue catalogue = with_fault(fault);
  return check(parse("{" + body + "}", catalogue), 0, 1, catalogue);
}

double get(const View& view, Index i) {
  return with_type(view.dtype, [&]<class T>(T) { return static_cast<double>(view.as<T>()[i]); });
}

void put(const View& view, Index i, double value) {
  with_type(view.dtype, [&]<class T>(T) { view.as<T>()[i] = static_cast<T>(value); });
}

Tampering changing_output(const std::function<double(Index, double)>& change) {
  return [change](const Call& call, const auto& real) {
    real(call);
    const View& output = call.results[0];
    for (Index i = 0; i < output.size; ++i) put(output, i, change(i, get(output, i)));
  };
}

}  // namespace consistency::test
