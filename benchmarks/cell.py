"""One 16-shot trial, training and testing, with qarr and with FewshotQA's recipe.

python benchmarks/cell.py SPLINTER_DIRECTORY TEST [--model bart] [--seeds 42 --seeds 43] [--side qarr] [--limit N]

Each implementation (--side) is timed from loading the model to the score.
"""

import json
from functools import partial
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from typing import Any

import fewshotqa
import typer
from harness import run_in_subprocess

import qarr
from qarr.datasets import find_splinter_splits
from qarr.evaluation.evaluator import sample_test_examples
from qarr.models.registry import resolve_model

_SHOTS = 16


def run_benchmark(
    data: str,
    test: str,
    model: str = "bart",
    seeds: list[int] | None = None,
    side: list[str] | None = None,
    limit: int | None = None,
    sort: bool = False,
) -> None:
    """--sort lets the recipe batch its questions by length, for runs that compare only F1."""
    for seed in seeds or [42]:
        for name in side or ["qarr", "FewshotQA"]:
            result = run_in_subprocess(partial(_measure_trial, name, model, data, test, limit, seed, sort))
            print(json.dumps({"model": model, "side": name, "seed": seed, **result, "sorted": sort}), flush=True)


def _measure_trial(
    name: str, model: str, data: str, test: str, limit: int | None, seed: int, sort: bool
) -> dict[str, Any]:
    train_examples = find_splinter_splits(data).train(_SHOTS, seed)
    test_examples = sample_test_examples(qarr.load_examples(test), limit)
    fewshot = qarr.fewshot  # Resolve the lazy import before timing.

    def run_qarr_trial() -> float:
        with TemporaryDirectory() as directory:
            run = fewshot(
                model, data, test=test, limit=limit, shots=[_SHOTS], seeds=[seed], zero_shot=False, out=directory
            )
        return run["results"][0]["f1_mean"]

    trials = {
        "qarr": run_qarr_trial,
        "FewshotQA": partial(fewshotqa.run_trial, resolve_model(model), train_examples, test_examples, seed, sort=sort),
    }
    start_time, start_cpu_time = perf_counter(), process_time()
    f1 = trials[name]()
    return {
        "questions": len(test_examples),
        "f1": f1,
        "seconds": perf_counter() - start_time,
        "cpu_seconds": process_time() - start_cpu_time,
    }


if __name__ == "__main__":
    typer.run(run_benchmark)
