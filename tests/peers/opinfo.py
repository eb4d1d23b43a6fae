"""PyTorch's own OpInfo samples, each operator against itself: how many get a derived verdict?

Any failure counts as a false alarm, so look into whether PyTorch itself is wrong.
"""

import argparse
import contextlib
import importlib
import io
import multiprocessing
import os
import random
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from consistency_check import CouldNotTest, assert_consistent
from torch.utils._pytree import tree_leaves, tree_map_only

ENTRIES = "torch.testing._internal.common_methods_invocations"
op_db = importlib.import_module(ENTRIES).op_db
TARGET = 350
DTYPES = (torch.float32, torch.bfloat16)
# From the best to the worst. An entry gets the worst of its samples.
OUTCOMES = ("no sample", "derived", "undecided", "not traced", "false alarm", "crash")
FAILURES = OUTCOMES[-2:]


def call(number: int, x: object, args: list[object], kwargs: dict[str, Any]) -> object:
    """By the entry's number, since not every operator can be pickled."""
    entries = importlib.import_module(ENTRIES).__dict__["op_db"]
    return entries[number].op(x, *args, **kwargs)


def runs_alone(function: Callable[..., object], inputs: list[Any]) -> bool:
    """Whether PyTorch gives real numbers for the sample, forward and backward."""
    try:
        copies = tree_map_only(
            torch.Tensor, lambda x: x.detach().requires_grad_(x.requires_grad).clone(), inputs
        )
        results = [x for x in tree_leaves(function(*copies)) if isinstance(x, torch.Tensor)]
        if losses := [x.sum() for x in results if x.requires_grad]:
            torch.autograd.backward(losses)
    except Exception:
        return False
    given = [x for x in tree_leaves(inputs) if isinstance(x, torch.Tensor)]
    is_plain = all(x.layout == torch.strided and not x.is_complex() for x in given + results)
    return is_plain and any(x.numel() for x in given) and any(x.numel() for x in results)


def samples_of(number: int, dtype: torch.dtype, options: argparse.Namespace) -> Iterator[list[Any]]:
    entry = op_db[number]
    if dtype not in entry.supported_dtypes("cpu"):
        return
    has_gradients = entry.supports_autograd and dtype in entry.supported_backward_dtypes("cpu")
    torch.manual_seed(options.seed)
    samples = list(entry.sample_inputs_func(entry, "cpu", dtype, has_gradients))
    random.Random(options.seed).shuffle(samples)
    usable = (
        x
        for s in samples
        if runs_alone(partial(call, number), x := [s.input, list(s.args), s.kwargs])
    )
    yield from (x for _, x in zip(range(options.samples), usable, strict=False))


def judge(number: int, inputs: list[Any]) -> tuple[str, str]:
    function = partial(call, number)
    wants_gradients = any(getattr(x, "requires_grad", False) for x in tree_leaves(inputs))
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            assert_consistent(
                function,
                reference=function,
                inputs=inputs,
                seeds=0,
                gradients=None if wants_gradients else False,
            )
        outcome, text = "derived", printed.getvalue()
    except AssertionError as failure:
        outcome, text = "false alarm", str(failure)
    except (CouldNotTest, ValueError) as problem:
        # The program gives a reason whenever it declines.
        if isinstance(problem, CouldNotTest) and "consistency-check: " not in str(problem):
            return "crash", str(problem)
        outcome, text = "undecided" if "decided" in str(problem) else "not traced", str(problem)
    return (
        "not traced" if "cannot be traced" in text and outcome != "false alarm" else outcome
    ), text


def run_entry(number: int, options: argparse.Namespace) -> tuple[str, str, str]:
    warnings.simplefilter("ignore")
    worst = (OUTCOMES[0], "")
    for dtype in DTYPES:
        for inputs in samples_of(number, dtype, options):
            outcome, text = judge(number, inputs)
            if OUTCOMES.index(outcome) > OUTCOMES.index(worst[0]):
                shapes = tree_map_only(torch.Tensor, lambda x: f"{x.dtype}{list(x.shape)}", inputs)
                worst = outcome, f"{shapes}\n{text}"
            if outcome == "not traced":
                break
    return op_db[number].full_name, *worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool")
    parser.add_argument(
        "--seed", type=int, default=0, help="picks the samples, and draws their values"
    )
    parser.add_argument("--samples", type=int, default=3, help="of each entry, in each dtype")
    parser.add_argument("--every", type=int, default=1, help="takes one entry in so many")
    parser.add_argument("--only", nargs="*", default=[], help="the entries of these names")
    parser.add_argument("--verbose", action="store_true", help="shows every report that is no pass")
    options = parser.parse_args()
    os.environ |= {"CONSISTENCY_CHECK": options.tool, "OMP_NUM_THREADS": "1"}
    torch.set_num_threads(1)

    # torch.empty and its kin return memory with no defined values.
    eligible = [i for i, entry in enumerate(op_db) if "empty" not in entry.name]
    chosen = [
        i
        for i in eligible
        if (op_db[i].full_name in options.only if options.only else i % options.every == 0)
    ]
    if not chosen:
        parser.error("no entry has such a name")
    counts: Counter[str] = Counter()
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        for name, outcome, text in pool.imap_unordered(partial(run_entry, options=options), chosen):
            counts[outcome] += 1
            if outcome in FAILURES or (options.verbose and outcome not in OUTCOMES[:2]):
                print(f"== {name}: {outcome}\n{text}", flush=True)
    print(
        f"{len(chosen)} entries:", ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES)
    )
    has_enough = counts["derived"] >= TARGET * len(chosen) / len(eligible)
    return 0 if has_enough and not any(counts[outcome] for outcome in FAILURES) else 1


if __name__ == "__main__":
    sys.exit(main())
