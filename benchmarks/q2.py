"""How well Q² ranks consistent above inconsistent responses, on the labelled dialogues of its authors.

    python benchmarks/q2.py DIRECTORY [--rows 50] [--generator M] [--answerer M] [--nli M] [--save FILE]

DIRECTORY holds dodeca_consistent.csv and dodeca_inconsistent.csv.
"""

import argparse
import csv
import json
import random
import time
from pathlib import Path

import numpy as np
from scipy.stats import bootstrap

from qarr.metrics.q2 import Q2Models, score_pairs

SEED = 0


def sample_pairs(path: Path, count: int, skip: int = 0) -> list[tuple[str, str]]:
    """Return `count` rows of one seeded shuffle, after the first `skip`."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = [(row["response"], row["knowledge"]) for row in csv.DictReader(file)]
    random.Random(SEED).shuffle(rows)
    return rows[skip : skip + count]


def compute_auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """Return the probability that a positive score exceeds a negative one, counting a tie as half."""
    return float((np.sign(np.subtract.outer(positives, negatives)).mean() + 1) / 2)


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--rows", type=int, default=50, help="rows of each file")
    parser.add_argument("--skip", type=int, default=0, help="shuffled rows to skip, for a separate tuning set")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--save", type=Path, help="output file for each response's questions and scores")
    for role in ("generator", "answerer", "nli"):
        parser.add_argument(f"--{role}", default=getattr(Q2Models, role))
    args = parser.parse_args()

    consistent, inconsistent = (
        sample_pairs(args.directory / f"dodeca_{prefix}consistent.csv", args.rows, args.skip) for prefix in ("", "in")
    )
    scores = score_pairs(
        consistent + inconsistent, Q2Models(args.generator, args.answerer, args.nli), precision=args.precision
    )
    if args.save:
        scores.write_per_question(args.save)
    report = {**scores.to_dict(), "cpu_seconds": round(time.process_time())}
    for name in scores.values:
        column = np.array([row[name] for row in scores.per_question.values()])
        groups = column[: len(consistent)], column[len(consistent) :]
        interval = bootstrap(groups, compute_auc, method="percentile", random_state=SEED).confidence_interval
        report[name] = {
            "consistent": groups[0].mean(),
            "inconsistent": groups[1].mean(),
            "auc": compute_auc(*groups),
            "auc_95": list(interval),
        }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    run_benchmark()
