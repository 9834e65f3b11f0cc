"""Compare the orders in which questions could be offered for labelling: random, least confident, and most diverse.

For each seed it draws a pool from DOMAIN/train.json.gz, takes the first --labels of each order, fine-tunes, and prints
the F1 on DOMAIN/dev.json.gz. With unanswerable questions that is the F1 at the best threshold, which `train` would fit.
"""

import argparse
import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import qarr
from qarr.retrieval.bm25 import extract_terms


def sort_by_confidence(pool, model):
    confidences = {prediction.id: prediction.confidence for prediction in qarr.Reader.load(model).answer_all(pool)}
    return sorted(pool, key=lambda example: confidences[example.id])


def select_diverse(pool, count):
    """Repeatedly take the example whose question and document are least like those already taken."""
    terms = {example.id: set(extract_terms(example.question)) for example in pool}

    def compute_similarity(example, other):
        jaccard_index = len(terms[example.id] & terms[other.id]) / len(terms[example.id] | terms[other.id])
        return jaccard_index**3 + (example.context == other.context) / 2

    selected, remaining = [], list(pool)
    while len(selected) < count:
        selected.append(min(remaining, key=lambda item: sum(compute_similarity(item, other) for other in selected)))
        remaining.remove(selected[-1])
    return selected


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("domains", type=Path, nargs="+")
    parser.add_argument("--model", default="tinyroberta-squad2")
    parser.add_argument("--labels", type=int, default=32)
    parser.add_argument("--pool", type=int, default=128)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        for directory in arguments.domains:
            examples = qarr.load_examples(directory / "train.json.gz")
            pool = examples.subset(random.Random(seed).sample(examples, arguments.pool))
            orders = {"random": list(pool), "uncertain": sort_by_confidence(pool, arguments.model)}
            orders["diverse"] = select_diverse(pool, arguments.labels)
            record = {"domain": directory.name, "seed": seed}
            for name, order in orders.items():
                with TemporaryDirectory() as runs:
                    labels = examples.subset(order[: arguments.labels])
                    model = qarr.finetune(arguments.model, labels, epochs=2, dropout=False, out=Path(runs, "model"))
                    result = qarr.evaluate(model, directory / "dev.json.gz", out=Path(runs, "evaluation")).result
                    record[name] = round((result.get("best_threshold") or result)["f1"], 1)
            print(json.dumps(record), flush=True)


if __name__ == "__main__":
    run_benchmark()
