"""Compare the outputs of train.py and rival.py, which are in RESULTS/SIDE-DOMAIN-test-LABELS-SEED.

It prints a Markdown table for each label count, and writes one JSON line for each draw to --out. An interval is a
paired bootstrap over questions of the mean over draws, so it leaves out the variance between draws.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import qarr


def read_question_scores(path, examples):
    scores = qarr.score(path, examples).per_question
    return np.array([scores[example.id]["f1"] for example in examples])


def summarize_scores(scores, is_answerable):
    groups = {"f1": np.ones_like(is_answerable), "answerable": is_answerable, "unanswerable": ~is_answerable}
    return {name: round(scores[..., mask].mean(), 1) for name, mask in groups.items() if mask.any()}


def compare_draws(directories, examples):
    """Return a record for each draw, and the question scores of qarr and of the rival with a row for each draw."""
    is_answerable, records, scores = np.array([bool(example.answers) for example in examples]), [], []
    for directory in directories:
        rival_directory = directory.with_name(directory.name.replace("train-", "rival-", 1))
        paths = {"qarr": directory / "evaluation/predictions.json", "rival": rival_directory / "predictions.json"}
        paths["rival_unlimited"] = rival_directory / "predictions-unlimited.json"
        by_side = {side: read_question_scores(path, examples) for side, path in paths.items()}
        result = json.loads((directory / "model/qarr-run.json").read_text())["result"]
        keys = ("f1_before", "f1_after", "interval_after", "weights_changed", "recipe")
        record = {"run": directory.name} | {side: summarize_scores(by_side[side], is_answerable) for side in paths}
        records.append(record | {key: result[key] for key in keys})
        scores.append([by_side["qarr"], by_side["rival"]])
    return records, np.array(scores).swapaxes(0, 1)


def format_row(name, values, differences):
    low, high = np.percentile(differences, [2.5, 97.5])
    columns = [*(f"{value:.1f}" for value in values), f"{values[-1] - values[0]:+.1f} ({low:+.1f} to {high:+.1f})"]
    return f"| {name} | {' | '.join(columns)} |"


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("domains", type=Path, help="the directory of DOMAIN/test.json.gz")
    parser.add_argument("--seeds", nargs="+", default=["42", "43"])
    parser.add_argument("--out", type=Path, required=True)
    arguments, rng, records = parser.parse_args(), np.random.default_rng(0), []
    for label_count in (32, 128):
        print(f"\n| {label_count} labels | Rival | ... with no length limit | qarr | Difference |\n{'|---' * 5}|")
        rows, resamples = [], []
        for path in sorted(arguments.domains.glob("*/test.json.gz")):
            names = (f"train-{path.parent.name}-test-{label_count}-{seed}" for seed in arguments.seeds)
            if directories := [arguments.results / name for name in names if (arguments.results / name).is_dir()]:
                draws, (scores, rival_scores) = compare_draws(directories, qarr.load_examples(path))
                differences = (scores - rival_scores).mean(axis=0)
                resamples.append(rng.choice(differences, (4000, len(differences))).mean(axis=1))
                unlimited_f1 = np.mean([draw["rival_unlimited"]["f1"] for draw in draws])
                rows.append([rival_scores.mean(), unlimited_f1, scores.mean()])
                records += draws
                print(format_row(path.parent.name, rows[-1], resamples[-1]))
        if rows:
            print(format_row("Mean", np.mean(rows, axis=0), np.mean(resamples, axis=0)))
    covered_count = sum(low <= row["qarr"]["f1"] <= high for row in records for low, high in [row["interval_after"]])
    print(f"\nThe interval that train printed holds the test F1 in {covered_count} of {len(records)} runs.")
    arguments.out.write_text("".join(json.dumps(record) + "\n" for record in records))


if __name__ == "__main__":
    run_benchmark()
