"""Estimates the rounding error of a function that the checker cannot see inside."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import Json, NumPy

Values = dict[str, Any]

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
    last two are scaled to the type that the context computes in.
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
        sigmas = {
            n: np.where(np.isfinite(truth[n]), SLACK * np.sqrt(v), 0) for n, v in variance.items()
        }
    results = truth | {f"{name}.sigma": sigma for name, sigma in sigmas.items()}
    return {name: framework.from_host(x) for name, x in results.items()}
