"""Estimates the rounding error of a function that the checker cannot see inside."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from .arrays import Json, NumPy
from .results import Values

F32_DIGITS = np.finfo(np.float32).nmant + 1
RUNS = 8
SLACK = 2
"""Eight runs underestimate some elements' spread."""
PROBES = 3


def terms_per_element(
    results_on: Callable[[Values], Values], exact: Values, probed: list[str], truth: Values
) -> dict[str, float]:
    """How many elements of one input reach an element of each result.

    That follows from how many results one input element moves, since both count the same links.
    """
    generator = np.random.default_rng(0)
    terms = dict.fromkeys(truth, 1.0)
    for name in probed * PROBES:
        changed = np.array(exact[name], np.float64)
        changed.flat[generator.integers(changed.size)] *= 1 + 2.0**-10
        for result, x in results_on(exact | {name: changed}).items():
            reached = np.count_nonzero(abs(x - truth[result]) > 0)
            terms[result] = max(terms[result], reached * changed.size / max(x.size, 1))
    return terms


def floored(sigma: Any, truth: Any) -> Any:
    """Where terms cancel exactly, no run moves the result, but another formula's rounding does.
    Such an element gets the error of a typical one."""
    is_ordinary = np.isfinite(truth) & np.isfinite(sigma) & (truth != 0)
    if is_ordinary.any():
        is_zero = abs(truth) <= 1e-12 * np.median(abs(truth[is_ordinary]))
        sigma = np.where(is_zero, np.maximum(sigma, np.median(sigma[is_ordinary])), sigma)
    return np.where(np.isfinite(truth), sigma, 0)


def estimate(
    framework: NumPy,
    compute: Callable[[Values], Values],
    views: Values,
    inputs: list[str],
    attributes: Json,
) -> Values:
    """The results in f64, and each one's standard deviation as NAME.sigma.

    Three errors are added up: what one rounding of each input does, what the function itself
    loses in f32, and what a plain loop would lose over as many terms as reach one element. The
    last two are scaled to the type that the context computes in. In 16 bits, what the function
    loses in that very type is a fourth.
    """
    exact = {name: framework.to_host(views[name]) for name in inputs}
    is_real = {name: "float" in str(views[name].dtype) for name in inputs}
    generator = np.random.default_rng(0)

    def results_on(values: Values, dtype: type) -> Values:
        arrays = {
            name: framework.from_host(np.array(x, dtype))
            if is_real[name]
            else framework.argument(views[name])
            for name, x in values.items()
        }
        return {
            name: framework.to_host(x).astype(np.float64) for name, x in compute(arrays).items()
        }

    def in_storage(values: Any) -> Any:
        return framework.from_host(values).to(
            getattr(sys.modules["torch"], attributes["storage_dtype"])
        )

    def nudged(digits: int) -> Values:
        return {
            n: x * (1 + generator.uniform(-1, 1, x.shape) * 2.0**-digits) for n, x in exact.items()
        }

    # f64 cannot show a change of its own last digit, so both are measured at f32's.
    stored = min(attributes["storage_digits"], F32_DIGITS)
    stored_scale = 2.0 ** (stored - attributes["storage_digits"])
    computed_scale = 2.0 ** (F32_DIGITS - attributes["accumulate_digits"])
    unit = 2.0 ** -attributes["accumulate_digits"]
    with np.errstate(all="ignore"):
        truth = results_on(exact, np.float64)
        again = results_on(exact, np.float64)
        if not all(
            np.allclose(again[name], x, 1e-9, 1e-12, equal_nan=True) for name, x in truth.items()
        ):
            raise NotImplementedError(
                "two calls give different results, so it is random. "
                "Pass its random numbers in as an input, or turn dropout off"
            )
        variance = {name: np.zeros_like(x) for name, x in truth.items()}
        probed = [name for name in inputs if is_real[name] and exact[name].size > 0]
        terms = terms_per_element(lambda x: results_on(x, np.float64), exact, probed, truth)
        for _ in range(RUNS):
            moved = results_on(nudged(stored), np.float64)
            near = {name: x.astype(np.float32) for name, x in nudged(20).items()}
            wide, narrow = results_on(near, np.float64), results_on(near, np.float32)
            for name, x in truth.items():
                variance[name] += (stored_scale * (moved[name] - x)) ** 2 / RUNS
                variance[name] += (computed_scale * (narrow[name] - wide[name])) ** 2 / RUNS
                # Each addition rounds a partial sum, which climbs to x and wanders on the way.
                squares = 3 * ((moved[name] - x) * 2.0**stored) ** 2
                partial = x**2 / 3 + squares / 6
                variance[name] += (terms[name] - 1) * partial * unit**2 / 3 / RUNS
        for _ in range(RUNS if stored < F32_DIGITS and framework.name == "torch" else 0):
            arrays = {
                name: in_storage(x) if is_real[name] else framework.argument(views[name])
                for name, x in nudged(stored).items()
            }
            # A function may have no kernel for this type, or constants of another.
            with suppress(RuntimeError):
                wide = results_on(
                    {name: framework.to_host(x) for name, x in arrays.items()}, np.float64
                )
                for name, x in compute(arrays).items():
                    variance[name] += (
                        np.nan_to_num((framework.to_host(x) - wide[name]) ** 2, posinf=0) / RUNS
                    )
        sigmas = {name: floored(SLACK * np.sqrt(v), truth[name]) for name, v in variance.items()}
    results = truth | {f"{name}.sigma": sigma for name, sigma in sigmas.items()}
    return {name: framework.from_host(x) for name, x in results.items()}
