"""Fits the confidence weights of `DEFAULT_CALIBRATION`, and shows how often its abstention weights answer.

python benchmarks/calibration.py DATA

DATA is as for abstention.py. Only each domain's dev split and SQuAD's tune-1000 are used.
"""

import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import typer
from abstention import build_trials, load_questions

import qarr
from qarr.evaluation.reliability import MIN_CORRECT_F1
from qarr.inference.calibration import extract_features, fit_calibration
from qarr.inference.queries import Query, build_queries
from qarr.metrics import score_predictions
from qarr.models.calibration import RAW_CALIBRATION
from qarr.retrieval.bm25 import find_segment

QUESTION_COUNT = 70


def build_near_misses(data: Path) -> qarr.Examples:
    """Return unanswerable questions whose passage is on their topic, but lacks the sentence with the answer."""
    examples = []
    for domain in ("squad", "sleep"):
        for example in random.Random(1).sample(load_questions(data, domain, "dev"), QUESTION_COUNT):
            span = example.answers[0].spans[0]
            start, end = find_segment(example.context, span.start or 0, span.end or 0)
            context = example.context[:start] + example.context[end:]
            if context.strip() and span.text not in context:
                examples.append(
                    replace(example, id=f"{domain}-{example.id}", context=context, answers=(), references=())
                )
    return qarr.Examples(examples, metric="squad2")


def build_sets(reader: qarr.Reader, data: Path) -> Iterator[tuple[str, qarr.Examples, list[Query]]]:
    for name in ("policy", "sleep", "reviews", "papers", "contracts", "near misses"):
        examples = build_near_misses(data) if name == "near misses" else load_questions(data, name, "dev")
        examples = examples[::3] if name == "papers" else examples
        yield name, examples, build_queries(reader.prompt_encoder, examples)
    for condition, size, examples, queries in build_trials(reader, data, "dev", QUESTION_COUNT):
        yield f"{condition} among {size}", examples, queries


def run_benchmark(data: Path) -> None:
    reader, rows = qarr.Reader.load(), []
    for name, examples, queries in build_sets(reader, data):
        best_candidates = [ranking[0] for ranking in reader.rank_candidates(queries)]
        answers = {query.id: item.candidate.parts[0].text for query, item in zip(queries, best_candidates, strict=True)}
        scores = score_predictions({id_: [text] for id_, text in answers.items()}, examples).per_question
        features = [extract_features(*pair, can_abstain=True) for pair in zip(queries, best_candidates, strict=True)]
        answered = fmean(reader.calibration.predict_no_answer(item) <= 0.5 for item in features)
        print(f"{name}: {answered:.0%} answered", flush=True)
        rows += [
            (item, bool(example.answers), scores[example.id]["f1"] >= MIN_CORRECT_F1)
            for item, example in zip(features, examples, strict=True)
        ]
    print("correct_weights:", fit_calibration(*zip(*rows, strict=True), RAW_CALIBRATION).correct_weights)


if __name__ == "__main__":
    typer.run(run_benchmark)
