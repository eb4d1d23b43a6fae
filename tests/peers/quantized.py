"""False alarms on other people's quantised operators, and the faults caught in them."""

import argparse
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from problem import Json, Tensors, check
from quantized_cases import FAMILIES, Case
from quantized_faults import FAULTS

LEAST_COSINE = 0.99
MOST_NORMALISED_ERROR = 5e-4
"""ggml's limit on the sum of squared errors over the sum of squares."""
JUDGES = ("ours", "cosine", "normalised error")


def judged(tool: Path, case: Case, results: Tensors) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        return check(tool, case.write(Path(folder), results), "--seed=0", "--jobs=1")


def count_alarms(tool: Path, op: str, name: str, seed: int, rows: int) -> Counter[str]:
    torch.manual_seed(seed)
    case = FAMILIES[op][name](rows, 1024)
    report = judged(tool, case, case.compute(**case.inputs))
    for failure in report["failures"]:
        print(f"{name}, seed {seed}: {failure['explanation']}", file=sys.stderr)
    undecided = sum(not tensor["decided"] for tensor in report["cases"][0]["tensors"])
    return Counter(elements=rows * 1024, alarms=len(report["failures"]), undecided=undecided)


def count_caught(tool: Path, op: str, name: str, seed: int) -> Counter[tuple[str, str]]:
    """The other two judges get the right quantised result to compare with, which favours them."""
    torch.manual_seed(seed)
    case = FAMILIES[op][name](32, 512)
    right = case.compute(**case.inputs)
    if judged(tool, case, right)["failures"]:
        raise RuntimeError(f"{name}, seed {seed}: it fails without a fault")
    truth = case.meaning(**right).double().flatten()
    counts: Counter[tuple[str, str]] = Counter()
    for fault, plant in FAULTS.items():
        wrong = plant(case, right)
        if not wrong or torch.equal(values := case.meaning(**wrong).double().flatten(), truth):
            continue
        is_caught = bool(judged(tool, case, wrong)["failures"])
        if not is_caught:
            print(f"{name}, seed {seed}: missed {fault}", file=sys.stderr)
        error = (values - truth).square().sum() / truth.square().sum()
        counts[fault, "planted"] += 1
        counts[fault, "ours"] += is_caught
        counts[fault, "cosine"] += not torch.cosine_similarity(values, truth, 0) >= LEAST_COSINE
        counts[fault, "normalised error"] += not error <= MOST_NORMALISED_ERROR
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=1024, help="of 1,024 elements, in each case")
    options = parser.parse_args()
    torch.set_num_threads(1)
    jobs = [(options.tool, op, name, options.seed) for op in FAMILIES for name in FAMILIES[op]]
    with ProcessPoolExecutor() as pool:
        clean = [(job[1], pool.submit(count_alarms, *job, options.rows)) for job in jobs]
        planted = [pool.submit(count_caught, *job) for job in jobs]
        alarms = {
            op: sum((x.result() for of, x in clean if of == op), Counter[str]()) for op in FAMILIES
        }
        caught = sum((x.result() for x in planted), Counter[tuple[str, str]]())

    print("| operator | cases | elements | false alarms | undecided |\n|---|--:|--:|--:|--:|")
    for op, counts in alarms.items():
        figures = " | ".join(f"{counts[key]:,}" for key in ("elements", "alarms", "undecided"))
        print(f"| `{op}` | {len(FAMILIES[op])} | {figures} |")
    print(f"\n| fault | planted | {' | '.join(JUDGES)} |\n|---|--:|--:|--:|--:|")
    for key in ("planted", *JUDGES):
        caught["all", key] = sum(caught[fault, key] for fault in FAULTS)
    for fault in (*FAULTS, "all"):
        shares = " | ".join(f"{caught[fault, by] / caught[fault, 'planted']:.0%}" for by in JUDGES)
        print(f"| {fault} | {caught[fault, 'planted']} | {shares} |")
    is_clean = not any(counts["alarms"] or counts["undecided"] for counts in alarms.values())
    return 0 if is_clean and caught["all", "ours"] >= 0.95 * caught["all", "planted"] else 1


if __name__ == "__main__":
    sys.exit(main())
