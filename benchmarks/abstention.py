"""How often a reader answers among 1, 50 and 1,000 passages, when they hold the answer and when they are unrelated.

python benchmarks/abstention.py DATA [--questions 100] [--model deepset/roberta-base-squad2]

DATA has domains/NAME/{train,dev,test}.json.gz and squad/{tune-1000,dev-1000,passages}.jsonl.gz.
"""

import json
import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean

import typer

import qarr
from qarr.datasets import load_passages
from qarr.inference.queries import Query, build_query
from qarr.metrics import score_predictions
from qarr.models.device import configure_process

COLLECTION_SIZES = (1, 50, 1000)


def load_questions(data: Path, domain: str, split: str) -> qarr.Examples:
    if domain == "squad":
        return qarr.load_examples(data / "squad" / {"dev": "tune-1000.jsonl.gz", "test": "dev-1000.jsonl.gz"}[split])
    return qarr.load_examples(data / "domains" / domain / f"{split}.json.gz")


def build_trials(
    reader: qarr.Reader, data: Path, split: str, count: int
) -> Iterator[tuple[str, int, qarr.Examples, list[Query]]]:
    """Yield a condition, a collection size, `count` examples and their queries. Unrelated examples are unanswerable."""
    encoder, rng = reader.prompt_encoder, random.Random(0)
    questions = {
        domain: load_questions(data, domain, split) for domain in ("squad", "sleep", "policy", "reviews", "papers")
    }
    pools = {
        domain: list(
            dict.fromkeys(item.context for item in (*questions[domain], *load_questions(data, domain, "train")))
        )
        for domain in ("sleep", "policy", "reviews")
    }
    pools["squad"] = load_passages(data / "squad" / "passages.jsonl.gz")
    samples = {domain: rng.sample(examples, count) for domain, examples in questions.items()}
    passages = encoder.tokenize_passages(
        [*(text for pool in pools.values() for text in pool), *(item.context for item in samples["squad"])]
    )

    def draw_passages(pool: list[str], size: int) -> list[str]:
        """SQuAD passages fill a collection for which `pool` is too small."""
        return [*rng.sample(pool, min(size, len(pool))), *rng.sample(pools["squad"], max(size - len(pool), 0))]

    def create_query(example: qarr.Example, texts: list[str]) -> Query:
        prompt = encoder.build_prompt(example.question)
        return build_query(
            example.id,
            [
                (str(index), window)
                for index, text in enumerate(texts)
                for window in encoder.split_windows(prompt, passages[text])
            ],
        )

    for size in COLLECTION_SIZES:
        for domain in ("sleep", "squad"):
            queries = [
                create_query(
                    item,
                    [item.context, *draw_passages([text for text in pools[domain] if text != item.context], size - 1)],
                )
                for item in samples[domain]
            ]
            yield domain, size, qarr.Examples(samples[domain], metric="squad2"), queries
        examples, queries = [], []
        for index, domain in enumerate(islice(cycle(samples), count)):
            pool = pools["policy"] + pools["reviews"] if domain in ("squad", "papers") else pools["squad"]
            examples.append(replace(samples[domain][index], id=f"{domain}-{index}", answers=(), references=()))
            queries.append(create_query(examples[-1], draw_passages(pool, size)))
        yield "unrelated", size, qarr.Examples(examples, metric="squad2"), queries


def run_benchmark(data: Path, questions: int = 100, split: str = "test", model: str | None = None) -> None:
    configure_process()
    reader = qarr.Reader.load(model)
    for condition, size, examples, queries in build_trials(reader, data, split, questions):
        predictions = reader.predict_batch(queries)
        f1 = score_predictions({item.id: item.answer for item in predictions}, examples)["f1"]
        answered = 100 * fmean(bool(item.answer) for item in predictions)
        print(
            json.dumps({"questions": condition, "passages": size, "answered": round(answered, 1), "f1": round(f1, 1)}),
            flush=True,
        )


if __name__ == "__main__":
    typer.run(run_benchmark)
