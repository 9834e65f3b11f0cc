"""`Metric`, which describes how a data set is scored, and the registry of the official metrics."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from qarr.metrics import drop, multispanqa, squad
from qarr.metrics.bootstrap import Array
from qarr.validation import check_choice

# The accepted answers of one question, each a sequence of span texts.
type References = Sequence[Sequence[str]]


def _compute_mean_statistics(
    score_question: Callable[[Sequence[str], References], tuple[float, float]],
    prediction: Sequence[str] | None,
    references: References,
) -> tuple[float, ...]:
    """Return (exact match, F1, question count) for a metric that is a mean over questions."""
    return (0.0, 0.0, 1.0) if prediction is None else (*score_question(prediction, references), 1.0)


def _aggregate_means(totals: Array) -> dict[str, Array]:
    return {"exact_match": totals[..., 0] / totals[..., 2], "f1": totals[..., 1] / totals[..., 2]}


@dataclass(frozen=True)
class Metric:
    """An official metric, in two steps: statistics for each question, then scores from their totals.

    Attributes:
        name: The value of `--metric`.
        compute_statistics: Maps one question's predicted spans (None if missing) and references to a numeric vector.
        aggregate_statistics: Maps sums or means of those vectors, on the last axis, to scores from 0 to 100 by key.
            Leading axes are preserved, so one call scores every bootstrap resample.
        primary_key: The key of the headline score, which summaries store under "f1".
        secondary_key: The key of the stricter score, which summaries store under "exact_match".
        display_names: The label of each key.
        is_multi_span: Answers typically have several spans, so a model should be prompted for a list.
        is_single_string: The official script compares one string, so the spans of an answer are joined.
        is_tokenized: The data set's references are tokens joined by spaces.
        is_word_based: Partial credit is for whitespace-separated words, not for characters.
        has_null_answer: An empty prediction is correct for an unanswerable question.
    """

    name: str
    compute_statistics: Callable[[Sequence[str] | None, References], tuple[float, ...]]
    aggregate_statistics: Callable[[Array], dict[str, Array]] = _aggregate_means
    primary_key: str = "f1"
    secondary_key: str = "exact_match"
    display_names: Mapping[str, str] = field(default_factory=lambda: {"exact_match": "Exact match", "f1": "F1"})
    is_multi_span: bool = False
    is_single_string: bool = False
    is_tokenized: bool = False
    is_word_based: bool = True
    has_null_answer: bool = True

    def compute_primary_score(self, totals: Array) -> Array:
        """Return the `primary_key` entry of `aggregate_statistics(totals)`."""
        return self.aggregate_statistics(totals)[self.primary_key]


_SQUAD = Metric(
    "squad", partial(_compute_mean_statistics, squad.score_squad), is_single_string=True, has_null_answer=False
)
_DROP = Metric("drop", partial(_compute_mean_statistics, drop.score_drop))
_REGISTERED_METRICS = (
    _SQUAD,
    Metric("squad2", partial(_compute_mean_statistics, squad.score_squad2), is_single_string=True),
    replace(_SQUAD, name="mrqa"),
    _DROP,
    replace(_DROP, name="quoref", is_multi_span=True),
    Metric(
        "multispanqa",
        multispanqa.compute_statistics,
        multispanqa.aggregate_statistics,
        primary_key="overlap_f1",
        secondary_key="exact_f1",
        display_names={"exact_f1": "Exact F1", "overlap_f1": "Overlap F1"},
        is_multi_span=True,
        is_tokenized=True,
        is_word_based=False,
    ),
)
METRICS = {metric.name: metric for metric in _REGISTERED_METRICS}


def get_metric(name: str) -> Metric:
    """Return the metric called `name`. Raise `InvalidParameterError` if there is none."""
    check_choice("metric", name, METRICS)
    return METRICS[name]
