"""Run `qarr train` on one draw of labels and evaluate it. The draw is the one that rival.py and `fewshot` make."""

import argparse
import json
import random
from pathlib import Path

import qarr


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", type=Path)
    parser.add_argument("--train", type=Path, required=True, help="the questions to draw --labels from")
    parser.add_argument("--labels", type=int, default=32)
    parser.add_argument("--seed", type=int, default=42)
    parser.add_argument("--limit", type=int)
    parser.add_argument("--plan", type=Path, help="a plan file; by default train chooses the recipe")
    parser.add_argument("--out", type=Path, required=True, help="the output directory")
    arguments = parser.parse_args()
    pool = qarr.load_examples(arguments.train)
    labels = pool.subset(random.Random(arguments.seed).sample(pool, len(pool))[: arguments.labels])
    model = qarr.train(labels, plan=arguments.plan, out=arguments.out / "model")
    evaluation = qarr.evaluate(model, arguments.test, limit=arguments.limit, out=arguments.out / "evaluation")
    keys = ("f1_before", "f1_after", "interval_after", "weights_changed", "recipe", "seconds")
    print(json.dumps({"out": str(arguments.out), "f1": evaluation["f1"]} | {key: model[key] for key in keys}))


if __name__ == "__main__":
    run_benchmark()
