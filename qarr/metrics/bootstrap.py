"""A paired bootstrap confidence interval, over questions, seeds and second rounds, for a score difference."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class TrialKey(NamedTuple):
    """The random factors of a trial. A factor that the trial does not depend on is None."""

    seed: int | None
    second_round: str | None = None


Array = NDArray[np.float64]
Statistics = Mapping[TrialKey, Array]  # A (questions, statistics) matrix for each trial.
# Maps statistics averaged over questions, on the last axis, to a score.
ScoreFunction = Callable[[Array], Array]

_MAX_WEIGHTS_PER_BATCH = 500_000
# A factor's errors are cheap to sample and heavy-tailed, so each resample of questions is combined with many of them.
_ERROR_SAMPLE_COUNT = 20


@dataclass(frozen=True)
class Interval:
    """A score difference and its 95% confidence interval. The field names are those of the JSON output."""

    difference: float
    low: float
    high: float
    paired_seeds: bool  # Both runs have the same seeds.
    one_seed: bool  # A trained run has one seed only, so the interval excludes the variance over its seeds.
    one_second_round: bool  # The same for a run with one second round.


def compute_paired_interval(
    run: Statistics, baseline: Statistics, compute_score: ScoreFunction, *, resample_count: int = 2000, seed: int = 0
) -> Interval:
    """Return the mean score of `run` over its trials minus that of `baseline`, with its confidence interval.

    Both must list the same questions in the same order, and share each resample of questions. Seeds and second rounds
    are crossed random factors, and each adds its own error. A factor is resampled in pairs if both runs have the same
    values of it in the same proportions, and otherwise independently.
    """
    rng = np.random.default_rng(seed)
    statistics = np.stack([*run.values(), *baseline.values()])
    run_scores, baseline_scores = np.split(compute_score(statistics.mean(axis=1)), [len(run)])
    resampled_scores = compute_score(_resample_means(statistics, resample_count, rng))
    differences = resampled_scores[:, : len(run)].mean(axis=1) - resampled_scores[:, len(run) :].mean(axis=1)

    is_paired, has_one_value = {}, {}
    for factor in TrialKey._fields:
        run_values, baseline_values = ([getattr(key, factor) for key in trials] for trials in (run, baseline))
        run_means, run_weights = _average_by_value(run_scores, run_values)
        baseline_means, baseline_weights = _average_by_value(baseline_scores, baseline_values)
        is_paired[factor] = {*run_values} == {*baseline_values} and np.array_equal(run_weights, baseline_weights)
        has_one_value[factor] = any(len({*values} - {None}) == 1 for values in (run_values, baseline_values))
        terms = [(run_means, run_weights), (-baseline_means, baseline_weights)]
        for means, weights in [(run_means - baseline_means, run_weights)] if is_paired[factor] else terms:
            differences = differences + _sample_errors(means, weights, (_ERROR_SAMPLE_COUNT, resample_count), rng)
    low, high = map(float, np.percentile(differences, [2.5, 97.5]))
    difference = float(run_scores.mean() - baseline_scores.mean())
    return Interval(difference, low, high, is_paired["seed"], has_one_value["seed"], has_one_value["second_round"])


def _average_by_value(scores: Array, values: Sequence[int | str | None]) -> tuple[Array, Array]:
    """Return the mean of `scores` for each distinct value of a factor, and each value's fraction of the trials."""
    _, indices, counts = np.unique(list(map(str, values)), return_inverse=True, return_counts=True)
    return np.bincount(indices, scores) / counts, counts / len(values)


def _resample_means(statistics: Array, resample_count: int, rng: np.random.Generator) -> Array:
    """Map (trials, questions, statistics) to (resamples, trials, statistics), in batches of bounded memory."""
    trial_count, question_count, width = statistics.shape
    columns = statistics.transpose(1, 0, 2).reshape(question_count, trial_count * width)
    batch_size = max(_MAX_WEIGHTS_PER_BATCH // question_count, 1)
    means = []
    for start_index in range(0, resample_count, batch_size):
        shape = min(batch_size, resample_count - start_index), question_count
        indices = rng.integers(question_count, size=shape) + question_count * np.arange(shape[0])[:, None]
        weights = np.bincount(indices.ravel(), minlength=indices.size).reshape(shape)
        means.append(weights @ columns / question_count)
    return np.concatenate(means).reshape(resample_count, trial_count, width)


def _sample_errors(scores: Array, weights: Array, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """Sample the error of the weighted mean of `scores`, which has one value per seed or per second round.

    A plain bootstrap of so few values is too narrow: it shrinks their variance by (n - 1) / n, and treats that variance
    as known. Dividing by a chi-squared sample corrects both, as Student's t does for a normal mean.
    """
    value_count = len(scores)
    if value_count == 1:
        return np.zeros(shape)
    errors = rng.choice(scores - scores.mean(), size=(*shape, value_count)) @ weights
    return errors * np.sqrt(value_count / rng.chisquare(value_count - 1, size=shape))
