"""Statistics of a set of examples. The field names are the JSON keys of `qarr inspect`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median_low

from qarr.examples import Example, Examples


@dataclass(frozen=True)
class WordCounts:
    """The minimum, median and maximum word count of a field."""

    min: int
    median: int
    max: int


@dataclass(frozen=True)
class DatasetSummary:
    """Counts and lengths. `notes` maps each issue's reason to the ids of the affected questions."""

    name: str
    format: str
    metric: str
    count: int
    passages: int
    answer_types: dict[str, int]
    several_accepted: int
    words: dict[str, WordCounts]
    notes: dict[str, list[str]]


def summarize_examples(examples: Examples) -> DatasetSummary:
    passages = {example.context for example in examples}
    texts: dict[str, Iterable[str]] = {
        "question": [example.question for example in examples],
        "passage": passages,
        "answer": [" ".join(example.answers[0].texts) for example in examples if example.answers],
    }
    notes: dict[str, list[str]] = {}
    for issue in examples.notes:
        notes.setdefault(issue.reason, []).append(issue.id)
    return DatasetSummary(
        name=examples.name,
        format=examples.format,
        metric=examples.metric,
        count=len(examples),
        passages=len(passages),
        answer_types=dict(Counter(map(_classify_answer, examples)).most_common()),
        several_accepted=sum(len(set(example.references)) > 1 for example in examples),
        words={name: _count_words(field_texts) for name, field_texts in texts.items() if field_texts},
        notes=notes,
    )


def _classify_answer(example: Example) -> str:
    if not example.answers:
        return "unlabelled" if example.answers is None else "unanswerable"
    return "multi-span" if len(example.answers[0].spans) > 1 else example.answers[0].kind


def _count_words(texts: Iterable[str]) -> WordCounts:
    counts = [len(text.split()) for text in texts]
    return WordCounts(min(counts), median_low(counts), max(counts))
