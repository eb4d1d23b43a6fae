"""assert_consistent with a PyTorch function or module as the definition."""

import copy
import math
import os
import re
from pathlib import Path

import pytest
import torch
from consistency_check import CouldNotTest, assert_consistent
from torch import nn
from torch.nn import functional

pytestmark = pytest.mark.usefixtures("built_program")
each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def tensors_of(report):
    assert report["cases"][0]["tolerance"] == "derived"
    return {margin["tensor"] for margin in report["cases"][0]["margins"]}


def wrong_tensors(fast, **arguments):
    with pytest.raises(AssertionError, match="derived tolerance") as failure:
        assert_consistent(fast, **arguments)
    return set(re.findall(r"^  (\S+) +defect +\d", str(failure.value), re.M))


def scaled_gradient(x, factor):
    return x.detach() + factor * (x - x.detach())


@each_dtype
def test_another_formula_passes_and_a_fault_does_not(dtype):
    def plain(x, weight):
        wide = x.float()
        return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * weight

    def fused(x, weight, eps=1e-6):
        return functional.rms_norm(x, x.shape[-1:], weight, eps)

    call = {
        "reference": plain,
        "inputs": [0.3 * torch.randn(8, 64, dtype=dtype), torch.randn(64, dtype=dtype)],
    }
    assert tensors_of(assert_consistent(fused, **call)) == {"output", "x.grad", "weight.grad"}
    assert "output" in wrong_tensors(lambda x, w: fused(x, w, 1e-2), **call)
    assert wrong_tensors(lambda x, w: fused(x, scaled_gradient(w, 1.1)), **call) == {"weight.grad"}


def test_an_f16_result_of_bf16_inputs_is_not_rounded_again():
    def product(a, b):
        return (a.float() @ b.float()).half()

    inputs = [torch.randn(70, 96).bfloat16(), torch.randn(96, 50).bfloat16()]
    assert_consistent(product, reference=product, inputs=inputs, gradients=False)


@each_dtype
def test_attention_passes_against_its_plain_and_its_widened_form(dtype):
    def plain(q, k, v):
        visible = torch.ones(24, 24, dtype=torch.bool).tril()
        return (q @ k.mT / 4).masked_fill(~visible, -math.inf).softmax(-1) @ v

    def widened(q, k, v):
        return plain(q.float(), k.float(), v.float())

    def fused(q, k, v, scale=None):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True, scale=scale)

    inputs = list(torch.randn(3, 1, 2, 24, 16, dtype=dtype))
    for fast, reference in [(fused, plain), (fused, widened), (plain, fused), (fused, fused)]:
        assert len(tensors_of(assert_consistent(fast, reference=reference, inputs=inputs))) == 4
    assert "output" in wrong_tensors(
        lambda *x: fused(*x, scale=0.3), reference=plain, inputs=inputs
    )


def test_the_first_run_takes_the_very_inputs_and_a_failure_says_how_to_repeat_it():
    x = torch.randn(50)
    x[7] = 1234.5

    def fast(x):
        return (2 * x).where(x[7] != 1234.5, x)

    with pytest.raises(
        AssertionError, match=r"Failing seeds: 0\n.*assert_consistent\(fast, .*seeds=0\)"
    ):
        assert_consistent(fast, reference=lambda x: 2 * x, inputs=[x])
    assert_consistent(fast, reference=lambda x: 2 * x, inputs=[x], seeds=range(1, 4))


def test_an_explanation_points_at_the_line():
    def variance(x):
        spread = (x * x).mean(-1) - x.mean(-1) ** 2
        return 3 * spread

    line = f"{Path(__file__).name}:{variance.__code__.co_firstlineno + 1}"
    with pytest.raises(AssertionError, match=f"the cancellation at {line}"):
        assert_consistent(
            lambda x: 3 * x.var(-1),
            reference=variance,
            inputs=[5 + torch.randn(4, 30)],
            gradients=False,
        )


def test_keywords_plain_values_nesting_and_mixed_dtypes():
    def plain(pair, *, rows, mask, scale, table):
        picked = table[rows.long()] * scale
        return {
            "sum": (pair[0] + pair[1]).where(mask, 0) * picked.to(pair[0].dtype),
            "picked": picked,
        }

    x = torch.randn(6, 5, dtype=torch.bfloat16)
    rows = torch.tensor([3, -1, 0, 0, 2, 1], dtype=torch.int32)
    inputs = {"pair": (x, x), "rows": rows, "mask": x > 0, "scale": 0.3, "table": torch.randn(4, 5)}
    report = assert_consistent(plain, reference=plain, inputs=inputs)
    assert tensors_of(report) == {"sum", "picked", "pair.0.grad", "table.grad"}

    def rounds_its_f32_result(pair, **others):
        results = plain(pair, **others)
        return results | {"picked": results["picked"].bfloat16().float()}

    assert "picked" in wrong_tensors(rounds_its_f32_result, reference=plain, inputs=inputs)


def test_the_kernel_gets_the_inputs_own_strides_and_integer_types():
    def fast(x, counts):
        assert (x.stride(), counts.dtype) == ((1, 4), torch.int8)
        return x * (counts * 3)

    inputs = [torch.randn(5, 4).T, torch.tensor([100, -90, 3, 4, 5], dtype=torch.int8)]
    assert_consistent(
        fast, reference=lambda x, counts: x * (counts + counts + counts), inputs=inputs
    )


@each_dtype
def test_any_valid_indices_pass_near_a_tie(dtype):
    def by_sorting(x, skipped=0):
        values, places = x.flip(-1).sort(descending=True, stable=True)
        return values[:, :3], x.shape[-1] - 1 - places[:, skipped : skipped + 3]

    call = {"reference": lambda x: x.topk(3), "inputs": [torch.randint(6, (16, 12)).to(dtype)]}
    assert tensors_of(assert_consistent(by_sorting, **call)) == {"output", "output1", "x.grad"}
    assert "output1" in wrong_tensors(lambda x: by_sorting(x, 2), **call)


def test_a_maximum_may_give_a_ties_gradient_to_any_element():
    inputs = [torch.randint(3, (8, 9)).float()]
    assert_consistent(
        lambda x: x.max(-1).values.exp(), reference=lambda x: x.amax(-1).exp(), inputs=inputs
    )
    assert_consistent(lambda x: x.clamp(min=0), reference=torch.relu, inputs=inputs)


def test_an_update_in_place_is_a_result():
    def plain(x, residual):
        residual += x
        residual[:, 0] = 0
        return residual.tanh()

    def forgets_to_clear(x, residual):
        return plain(x, residual.add_(x).sub(x))

    call = {"reference": plain, "inputs": [torch.randn(3, 8), torch.randn(3, 8)]}
    assert {"residual", "residual.grad"} <= tensors_of(assert_consistent(plain, **call))
    assert wrong_tensors(forgets_to_clear, **call) == {"residual"}
    with pytest.raises(AssertionError, match="modified its input x"):
        assert_consistent(
            lambda x, residual: plain(x.neg_().neg(), residual), **call, gradients=False
        )


def test_the_references_own_backward_function_is_the_definition():
    class StraightThrough(torch.autograd.Function):
        @staticmethod
        def forward(_, x):
            return x.relu()

        @staticmethod
        def backward(_, incoming):
            return incoming / 2

    call = {"reference": lambda x: StraightThrough.apply(x), "inputs": [torch.randn(40)]}
    assert_consistent(lambda x: x.relu().detach() + (x - x.detach()) / 2, **call)
    assert wrong_tensors(torch.relu, **call) == {"x.grad"}


@each_dtype
@pytest.mark.parametrize("is_training", [True, False])
def test_a_module_with_its_parameters_and_buffers(dtype, is_training):
    plain = nn.Sequential(nn.Conv1d(3, 6, 3, bias=False), nn.BatchNorm1d(6), nn.ReLU(inplace=True))
    plain = plain.to(dtype).train(is_training)
    call = {"reference": plain, "inputs": [torch.randn(4, 3, 9, dtype=dtype)]}
    renamed = nn.Sequential(copy.deepcopy(plain))
    found = tensors_of(assert_consistent(renamed, **call))
    assert {"input.grad", "0.weight.grad", "1.bias.grad"} <= found
    assert ("1.running_var" in found) == is_training

    renamed[0][1].momentum, renamed[0][1].eps = (0.2, 1e-5) if is_training else (0.1, 0.3)
    assert ("1.running_mean" if is_training else "output") in wrong_tensors(renamed, **call)
    assert plain[1].num_batches_tracked == 0


def test_gradients_are_owed_only_where_they_are_asked_for():
    def inference_only(x):
        return torch.exp(x.detach())

    x = torch.randn(9)
    assert tensors_of(assert_consistent(inference_only, reference=torch.exp, inputs=[x])) == {
        "output"
    }
    with pytest.raises(CouldNotTest, match=r"gave no input0?\.grad"):
        assert_consistent(inference_only, reference=torch.exp, inputs=[x.requires_grad_()])


@pytest.mark.parametrize(
    ("plain", "reason"),
    [
        (lambda x: x.exp() if x.sum() < 1e9 else x, "depends on the data"),
        (
            lambda x: x.exp() * (1 + 0 * torch.from_numpy(x.detach().numpy())),
            r"leave PyTorch, through numpy\(\)",
        ),
        (lambda x: x.exp() + 0 * x.abs().add(1).lgamma(), "lgamma has no definition"),
    ],
)
def test_what_cannot_be_traced_is_estimated_and_says_why(plain, reason):
    call = {"reference": plain, "inputs": [torch.randn(30)]}
    with pytest.warns(UserWarning, match=f"estimated tolerance.*{Path(__file__).name}.*{reason}"):
        assert assert_consistent(torch.exp, **call)["cases"][0]["tolerance"] == "estimated"
    with pytest.raises(AssertionError, match="exceeds tolerance"):
        assert_consistent(lambda x: 1.001 * x.exp(), **call)


def test_memory_that_an_extension_wrote_is_not_taken_for_a_constant():
    def plain(x):
        result = torch.zeros_like(x)
        # Below the dispatcher, as a pybind function is.
        with torch._C._DisableTorchDispatch():
            result.copy_(2 * x.detach())
        return result + x

    with pytest.warns(UserWarning, match="written outside PyTorch's operators"):
        assert_consistent(
            lambda x: 3 * x, reference=plain, inputs=[torch.randn(9)], gradients=False
        )


@pytest.mark.parametrize(
    ("plain", "message"),
    [
        (lambda x: functional.dropout(x), "it is random"),
        (lambda x: x[x > 0], "depend on the data"),
        (lambda x: x @ x[1:], "cannot run on these inputs: it raised RuntimeError"),
    ],
)
def test_what_has_no_definition_gets_no_verdict(plain, message):
    with pytest.raises(CouldNotTest, match=message):
        assert_consistent(plain, reference=plain, inputs=[torch.randn(200)])


def test_one_worker_serves_many_checks(tmp_path):
    def notes_its_process(x):
        (tmp_path / str(os.getpid())).touch()
        return x + 1

    for size in (3, 4, 5):
        assert_consistent(notes_its_process, reference=lambda x: 1 + x, inputs=[torch.randn(size)])
    assert len(list(tmp_path.iterdir())) == 1


def test_bad_arguments_are_named():
    for arguments, message in [
        ({"reference": torch.exp}, "give reference= and inputs="),
        ({"reference": torch.exp, "inputs": [torch.randn(3)], "dtype": "f16"}, "dtype="),
        ({"reference": torch.exp, "inputs": torch.randn(3)}, "a list or a dict"),
        ({"reference": torch.exp, "inputs": [3.0]}, "at least one PyTorch tensor"),
        ({"reference": torch.exp, "inputs": [torch.randn(3, dtype=torch.cfloat)]}, "complex64"),
    ]:
        with pytest.raises(ValueError, match=message):
            assert_consistent(torch.exp, **arguments)
