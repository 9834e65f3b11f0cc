"""The F1 that is lost by reading only some windows, and by retrieving passages with bm25s.

python benchmarks/pruning.py DATA... --model DIR --out pruning.json
"""

import json
import random
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import typer

import qarr
from qarr.inference.predictor import SpanPredictor
from qarr.inference.queries import build_queries
from qarr.models.device import configure_process
from qarr.models.windows import Window
from qarr.predictions import Prediction, WindowPrediction
from qarr.retrieval.collection import DocumentIndex
from qarr.retrieval.index import PassageIndex

WINDOW_LIMITS = {"unlimited": sys.maxsize, "32": 32, "16": 16, "8": 8, "4": 4}


class CachingPredictor:
    """Reads each window once, so that the limits differ by pruning alone and not by a batch's rounding."""

    def __init__(self, predictor: SpanPredictor) -> None:
        self._predictor = predictor
        self._predictions: dict[int, WindowPrediction] = {}

    def predict_spans(self, windows: Sequence[Window], top_k: int) -> list[WindowPrediction]:
        if unread := [window for window in windows if id(window) not in self._predictions]:
            self._predictions.update(zip(map(id, unread), self._predictor.predict_spans(unread, top_k), strict=True))
        return [self._predictions[id(window)] for window in windows]


def compare_window_limits(reader: qarr.Reader, examples: qarr.Examples) -> Iterator[tuple[str, list[Prediction]]]:
    """Ask each question of its own document."""
    queries = build_queries(reader.prompt_encoder, examples)
    predictor, config = reader.predictor, reader.inference_config
    reader.predictor = CachingPredictor(predictor)
    for name, max_windows in WINDOW_LIMITS.items():
        reader.inference_config = replace(config, max_windows=max_windows)
        yield name, reader.predict_batch(queries)
    reader.predictor, reader.inference_config = predictor, config


def compare_retrieval(
    reader: qarr.Reader, examples: qarr.Examples, texts: list[str]
) -> Iterator[tuple[str, list[Prediction]]]:
    """Ask each question of all `texts`, whatever their size, at the default `max_windows`."""
    documents = reader.index_documents(texts).documents
    for name, passage_index in {"without bm25s": None, "with bm25s": PassageIndex.from_texts(texts)}.items():
        index = DocumentIndex(documents, passage_index)
        yield name, reader.answer_batch([(example.question, index) for example in examples])


def score_settings(examples: qarr.Examples, settings: Iterator[tuple[str, list[Prediction]]]) -> dict[str, Any]:
    """Return each setting's F1, and the F1 that it loses against the first setting, with a paired standard error."""
    results, reference_f1s = {"questions": len(examples)}, []
    for name, predictions in settings:
        answers = {example.id: item.answer for example, item in zip(examples, predictions, strict=True)}
        per_question = qarr.score(answers, examples).per_question
        f1s = [per_question[example.id]["f1"] for example in examples]
        reference_f1s = reference_f1s or f1s
        losses = [reference - f1 for reference, f1 in zip(reference_f1s, f1s, strict=True)]
        error = (fmean((loss - fmean(losses)) ** 2 for loss in losses) / len(losses)) ** 0.5
        results[name] = {"f1": round(fmean(f1s), 2), "cost": round(fmean(losses), 2), "standard_error": round(error, 2)}
    return results


def sample_examples(examples: qarr.Examples, count: int) -> qarr.Examples:
    return examples.subset(random.Random(0).sample(examples, min(count, len(examples))))


def measure_pruning(
    data: list[str], model: str | None = None, out: Path | None = None, limit: int = 300, collection_limit: int = 150
) -> None:
    """Print a JSON line for each of DATA. As in `evaluate`, the reader abstains only if a question is unanswerable."""
    configure_process()
    reader, results = qarr.Reader.load(model), []
    for source in data:
        examples = qarr.load_examples(source)
        threshold = 1.0 if all(example.answers for example in examples) else None
        reader.inference_config = replace(reader.inference_config, no_answer_threshold=threshold)
        texts = list(dict.fromkeys(example.context for example in examples))
        sample, collection_sample = sample_examples(examples, limit), sample_examples(examples, collection_limit)
        results.append(
            {
                "data": source,
                "documents": len(texts),
                "max_windows": score_settings(sample, compare_window_limits(reader, sample)),
                "collection": score_settings(collection_sample, compare_retrieval(reader, collection_sample, texts)),
            }
        )
        print(json.dumps(results[-1]), flush=True)
        if out:
            out.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    typer.run(measure_pruning)
