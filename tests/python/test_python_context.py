import json

import pytest

SOFTMAX = {"op": "softmax", "attrs": {"dim": -1}, "inputs": {"data": [3, 37]}}
LAYER_NORM = {"op": "layer_norm", "inputs": {"data": [4, 33], "weight": [33]}}

SOFTMAXES = {
    "torch": "import torch\ndef f(x, dim): return torch.softmax(x, dim)",
    "jax": "import jax\ndef f(x, dim): return jax.nn.softmax(x, dim)",
    "numpy": """import numpy as np
def f(x, dim):
    e = np.exp(x - x.max(dim, keepdims=True))
    return e / e.sum(dim, keepdims=True)
""",
}


def python(spec, **keys):
    keys = keys if "backward" in keys else {"call": "k.py:f"} | keys
    return spec | {"contexts": [{"backend": "python", "dtype": "f32"} | keys]}


def verdict_on_values(report):
    """A kernel that crashes or breaks a guard also fails, whatever it computes."""
    assert [failure["explanation"] for failure in report["failures"] if "guard" in failure] == []
    return report["verdict"]


def missing(report):
    return report["cases"][0]["contexts"][0]["missing"]


@pytest.mark.parametrize("framework", SOFTMAXES)
def test_a_function_passes_with_gradients_where_there_is_autograd(check, framework):
    report = check(python(SOFTMAX | {"grad_req": "add"}), SOFTMAXES[framework], "--seeds", "0..3")
    assert report["verdict"] == "pass"
    assert missing(report) == (["data.grad"] if framework == "numpy" else [])
    assert framework in report["cases"][0]["contexts"][0]["detail"]


def test_a_function_of_a_module_needs_no_file(check):
    spec = python(SOFTMAX, call="torch.nn:functional.softmax", dtype="f64")
    assert check(spec)["verdict"] == "pass"


def test_torch_compile_is_just_another_function(check):
    code = SOFTMAXES["torch"] + "\nf = torch.compile(f, backend='aot_eager')"
    report = check(python(SOFTMAX), code)
    assert (report["verdict"], missing(report)) == ("pass", [])


@pytest.mark.parametrize(
    ("term", "verdict"), [("- (g * y).sum(-1, keepdims=True)", "pass"), ("", "fail")]
)
def test_a_lone_backward_gets_the_true_output(check, term, verdict):
    spec = python(SOFTMAX, backward={"call": "k.py:b", "args": ["output.grad", "output"]})
    report = check(spec, f"def b(g, y): return y * (g {term})")
    assert (verdict_on_values(report), missing(report)) == (verdict, ["output"])


def test_a_detached_term_is_a_defect_in_the_gradient_alone(check):
    code = """import torch
def f(x, w):
    centred = x - x.mean(-1, keepdim=True)
    rstd = (centred.square().mean(-1, keepdim=True).detach() + 1e-5).rsqrt()
    return {"output": centred * rstd * w, "rstd": rstd}
"""
    report = check(python(LAYER_NORM), code)
    assert [failure["tensor"] for failure in report["failures"]] == ["data.grad"]
    assert missing(report) == ["mean"]


def test_a_function_may_write_into_its_arguments(check):
    spec = python({"op": "exp", "inputs": {"data": [9]}}, args=["output", "data", "data.size"])
    code = "import numpy as np\ndef f(y, x, n): np.exp(x[:n], out=y[:n])"
    assert check(spec, code)["verdict"] == "pass"
    assert check(spec, code.replace(":n]", ":n - 1]"))["failures"][0]["guard"] == "unwritten"


def test_a_changed_input_is_a_defect_unless_it_is_declared(check):
    relu, code = (
        {"op": "relu", "inputs": {"data": [20]}},
        "import torch\ndef f(x): return x.relu_()",
    )
    assert (
        check(python(relu | {"grad_req": "null"}), code)["failures"][0]["guard"] == "input_modified"
    )
    assert check(python(relu, in_place={"output": "data"}), code)["verdict"] == "pass"


def test_an_optimizer_may_update_in_place(check):
    spec = {"op": "sgd", "attrs": {"lr": 0.1, "steps": 3}, "inputs": {"weight": [9], "grad": [9]}}
    assert check(python(spec), "def f(w, g, lr): w -= lr * g")["verdict"] == "pass"
    assert verdict_on_values(check(python(spec), "def f(w, g, lr): w += lr * g")) == "fail"


def test_a_function_that_assumes_a_contiguous_input_is_caught(check):
    spec = python(
        {"op": "flatten", "inputs": {"data": {"shape": [2, 3, 4], "layout": "transposed"}}}
    )
    assert check(spec, "import torch\ndef f(x): return x.reshape(2, 12)")["verdict"] == "pass"
    assuming = "import torch\ndef f(x): return x.as_strided((2, 12), (12, 1))"
    assert verdict_on_values(check(spec, assuming)) == "fail"


def test_a_starter_of_version_0_1_still_finds_its_adapter(check):
    code = (
        "import consistency_torch\n"
        "def f(x, dim): return consistency_torch.run('softmax', {'dim': dim}, {'data': x})"
    )
    assert check(python(SOFTMAX), code)["verdict"] == "pass"


def test_a_kernel_may_have_the_name_of_one_of_the_worker_s_modules(check, tmp_path):
    (tmp_path / "arrays.py").write_text("from torch import softmax")
    code = "import arrays\ndef f(x, dim): return arrays.softmax(x, dim)"
    assert check(python(SOFTMAX), code)["verdict"] == "pass"


def test_a_gradient_that_is_asked_for_or_left_out_is_no_pass(check):
    detached = "import torch\ndef f(x, dim): return torch.softmax(x, dim).detach()"
    assert check(python(SOFTMAX), detached)["exit_code"] == 0
    report = check(python(SOFTMAX | {"grad_req": "write"}), detached)
    assert report["exit_code"] == 3
    assert "gave no data.grad" in report["errors"][0]["message"]

    product = python({"op": "mul", "inputs": {"a": [5], "b": [5]}}, backward="k.py:back")
    assert check(product, "def back(g, a, b): return g * b, g * a")["exit_code"] == 0
    assert check(product, "def back(g, a, b): return g * b")["exit_code"] == 3
    assert check(product, "def back(g, a, b): return g * b, None")["exit_code"] == 3


def test_a_declared_output_must_be_returned(check):
    graph = [
        {"op": "relu", "inputs": {"data": "x"}, "output": "r"},
        {"op": "abs", "inputs": {"data": "x"}, "output": "s"},
    ]
    spec = python({"graph": graph, "inputs": {"x": [9]}, "outputs": ["r", "s"], "grad_req": "null"})
    assert check(spec, "def f(x): return x.clip(0), abs(x)")["exit_code"] == 0
    assert check(spec, "def f(x): return x.clip(0)")["exit_code"] == 3


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_a_complex_result_is_a_defect(check, framework):
    spec = python({"op": "abs", "inputs": {"data": [9]}, "grad_req": "null"}, framework=framework)
    assert "is complex" in check(spec, "def f(x): return abs(x) + 1j")["failures"][0]["explanation"]


@pytest.mark.parametrize(
    "statement",
    [
        "raise torch.OutOfMemoryError('CUDA out of memory')",
        "torch.empty(2**60, dtype=torch.uint8)",
        "numpy.empty(2**58)",
        "raise RuntimeError('CUDA error: no kernel image is available for execution')",
        "import a_vendor_library",
        "ctypes.CDLL('libvendor.so.9')",
        "os.kill(os.getpid(), signal.SIGTERM)",
        "os.kill(os.getpid(), signal.SIGKILL)",
    ],
)
def test_the_machine_s_fault_is_not_the_kernel_s(check, statement):
    imports = "ctypes, numpy, os, signal" + ", torch" * ("torch" in statement)
    report = check(python(SOFTMAX), f"import {imports}\ndef f(x, dim):\n    {statement}")
    assert (report["exit_code"], report["failures"]) == (3, [])


def test_no_worker_outlives_the_tool(tool, tmp_path):
    # It forks and kills the tool, and then both halves hang without letting go of the GIL.
    (tmp_path / "k.py").write_text(
        "import ctypes, os\n"
        "def f(x, dim):\n"
        "    if os.fork(): os.kill(os.getppid(), 9)\n"
        "    ctypes.PyDLL(None).sleep(60)\n"
        "    open('survived', 'w')\n"
    )
    (tmp_path / "spec.json").write_text(json.dumps(python(SOFTMAX)))
    # This returns only once all that holds the tool's standard error has ended.
    assert tool("spec.json").returncode == -9
    assert not (tmp_path / "survived").exists()


@pytest.mark.parametrize(("dtype", "default"), [("f32", "float32"), ("f64", "float64")])
def test_a_jax_function_has_jax_s_default_types(check, dtype, default):
    code = (
        "import jax, os\n"
        "def f(x, dim):\n"
        f"    assert jax.numpy.zeros(1).dtype == '{default}'\n"
        "    assert os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'] == 'false'\n"
        "    return jax.nn.softmax(x, dim)\n"
    )
    assert check(python(SOFTMAX, dtype=dtype), code)["verdict"] == "pass"


def test_an_exception_shows_its_traceback(check):
    failure = check(python(SOFTMAX), "def f(x, dim):\n    return 1 / 0")["failures"][0]
    assert failure["cause"] == "defect"
    assert 'k.py", line 2, in f' in failure["explanation"]
    assert "ZeroDivisionError" in failure["explanation"]
    assert "worker/calls.py" not in failure["explanation"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import no_such_module", "has no module no_such_module"),
        ("def f(:", "SyntaxError"),
        ("def g(): pass", "has no attribute 'f'"),
        ("def f(x, dim): raise NotImplementedError('not yet')", "not yet"),
    ],
)
def test_what_cannot_be_loaded_is_not_tested(check, code, message):
    report = check(python(SOFTMAX), code)
    assert report["exit_code"] == 3
    assert message in report["errors"][0]["message"]


def test_a_wrong_shape_and_no_result_are_defects(check):
    assert (
        "must have (3, 37)"
        in check(python(SOFTMAX), "def f(x, dim): return x.T")["failures"][0]["explanation"]
    )
    assert check(python(SOFTMAX), "def f(x, dim): pass")["failures"][0]["guard"] == "unwritten"


CUSTOM = """import torch
def truth(x, w, power): return (torch.nn.functional.softplus(x) ** power * w).sum(-1)
def f(x, w, power):
    terms = x.float().exp().log1p() ** power * w.float()
    return terms.flip(-1).cumsum(-1)[..., -1] * FACTOR
FACTOR = """


@pytest.mark.parametrize(("dtype", "factor"), [("f32", 1.001), ("bf16", 1.5)])
def test_a_custom_operator_is_judged_by_the_users_reference(check, dtype, factor):
    spec = {
        "op": "custom",
        "attrs": {"power": 1.5},
        "inputs": {"x": [7, 300], "w": [300]},
        "outputs": {"output": [7]},
        "reference": {"call": "k.py:truth"},
    }
    report = check(
        python(spec, dtype=dtype),
        CUSTOM + "1",
        "--seeds",
        "0..10",
    )
    assert (report["verdict"], report["cases"][0]["tolerance"]) == ("pass", "derived")
    wrong = check(python(spec, dtype=dtype), CUSTOM + str(factor))
    assert {failure["tensor"] for failure in wrong["failures"]} == {"output", "x.grad", "w.grad"}


SQUARES = """import numpy as np
def truth(x): return (x * x).sum(-1)
def f(x): return np.cumsum(x * x, -1, dtype=x.dtype)[:, -1]
def short(x): return f(x[:, 1:])
"""


@pytest.mark.parametrize("length", [256, 4096])
def test_a_custom_operator_may_sum_in_another_order_than_its_reference(check, length):
    spec = {
        "op": "custom",
        "inputs": {"x": [16, length]},
        "outputs": {"output": [16]},
        "reference": {"call": "k.py:truth"},
    }
    assert check(python(spec), SQUARES, "--seeds", "0..20")["verdict"] == "pass"
    assert verdict_on_values(check(python(spec, call="k.py:short"), SQUARES)) == "fail"


def test_a_promised_result_that_is_not_returned_is_a_defect(check):
    silent = python(SOFTMAX, backward={"call": "k.py:f"})
    report = check(silent, "def f(head, x, dim): pass")
    assert "returned no gradient" in report["failures"][0]["explanation"]
    two = {
        "op": "custom",
        "inputs": {"x": [5]},
        "outputs": {"low": [5], "high": [5]},
        "reference": {"call": "k.py:truth"},
    }
    report = check(python(two), "def truth(x): return x, 2 * x\ndef f(x): return x")
    assert (report["failures"][0]["guard"], report["failures"][0]["tensor"]) == (
        "unwritten",
        "high",
    )


@pytest.mark.parametrize("op", ["attention", "batch_norm", "adam", "rmsprop", "cross_entropy"])
def test_the_starter_passes(tool, tmp_path, op):
    (tmp_path / "spec.json").write_text(tool("init", op, "--python").stdout)
    done = tool("spec.json")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("is_right", "verdict"), [(True, "pass"), (False, "fail")])
def test_arithmetic_on_training_follows_the_pass(check, is_right, verdict):
    code = f"""import torch
def f(x, mean, var, is_test):
    training = not (is_test and {is_right})
    return torch.nn.functional.batch_norm(x, mean, var, training=training)
"""
    inputs = {"data": [8, 3], "running_mean": [3], "running_var": [3]}
    spec = {"op": "batch_norm", "inputs": inputs, "grad_req": "null"}
    assert verdict_on_values(check(python(spec, args=[*inputs, "1 - training"]), code)) == verdict


def test_a_file_that_fails_to_import_fails_in_every_case(check):
    spec = python(SOFTMAX | {"matrix": {"attrs.dim": [0, 1]}})
    report = check(spec, SOFTMAXES["torch"] + "\nimport absent_module", "--jobs=1")
    assert [case["verdict"] for case in report["cases"]] == ["error"] * 2
