import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qarr import Example, Examples
from qarr.metrics import METRICS, get_metric
from qarr.metrics.bootstrap import TrialKey, compute_paired_interval
from qarr.metrics.scoring import score_predictions

TRUE_DIFFERENCE = 3


def compute_interval(run, baseline, **options):
    return compute_paired_interval(run, baseline, lambda means: means[..., 0], **options)


def simulate_runs(rng, seeds, baseline_seeds, seed_std, question_count=100):
    """Return two runs with shared question and seed effects, and independent noise for each question and seed."""
    question_effects, seed_effects = rng.normal(0, 20, question_count), rng.normal(0, seed_std, 10)

    def simulate_run(mean, seeds):
        scores = mean + question_effects + rng.normal(0, 8, question_count)
        if seeds is None:
            return {TrialKey(None): scores[:, None]}
        noise = {seed: rng.normal(0, seed_std) + rng.normal(0, 8, question_count) for seed in seeds}
        return {TrialKey(seed): (scores + seed_effects[seed] + noise[seed])[:, None] for seed in seeds}

    return simulate_run(50 + TRUE_DIFFERENCE, seeds), simulate_run(50, baseline_seeds)


@pytest.mark.parametrize(
    ("seeds", "baseline_seeds", "seed_std"),
    [
        (range(2), range(2), 4),
        (range(3), range(3), 4),
        (range(5), range(5), 4),
        (range(5), range(5), 0),
        (range(3), None, 4),
        (range(3), range(3, 8), 4),
        (None, None, 0),
    ],
)
def test_interval_coverage_is_about_95_percent(seeds, baseline_seeds, seed_std):
    rng = np.random.default_rng(0)
    run_pairs = (simulate_runs(rng, seeds, baseline_seeds, seed_std) for _ in range(400))
    intervals = [compute_interval(*runs, resample_count=200, seed=index) for index, runs in enumerate(run_pairs)]
    assert 0.92 <= np.mean([interval.low <= TRUE_DIFFERENCE <= interval.high for interval in intervals]) <= 0.99


def simulate_second_rounds(rng, round_count, baseline_round_count, round_std, question_count=100):
    """Return two runs of five shared seeds, with effects of the question, the seed, the second round and their pairs.

    A run whose count is 0 has no second round.
    """
    question_effects, seed_effects = rng.normal(0, 20, question_count), rng.normal(0, 2, 5)

    def simulate_run(mean, round_count):
        scores, statistics = mean + question_effects + rng.normal(0, 8, question_count), {}
        method_seed_effects = seed_effects + rng.normal(0, 1, 5)
        for name in list(map(str, range(round_count))) or [None]:
            round_effects = rng.normal(0, round_std) + rng.normal(0, 4, question_count) if name else 0
            for seed, seed_effect in enumerate(method_seed_effects):
                noise = rng.normal(0, 1) + rng.normal(0, 8, question_count)
                statistics[TrialKey(seed, name)] = (scores + round_effects + seed_effect + noise)[:, None]
        return statistics

    return simulate_run(50 + TRUE_DIFFERENCE, round_count), simulate_run(50, baseline_round_count)


def measure_round_coverage(round_count, baseline_round_count, round_std, study_count=250):
    rng = np.random.default_rng(0)
    run_pairs = (simulate_second_rounds(rng, round_count, baseline_round_count, round_std) for _ in range(study_count))
    intervals = [compute_interval(*runs, resample_count=200, seed=index) for index, runs in enumerate(run_pairs)]
    return np.mean([interval.low <= TRUE_DIFFERENCE <= interval.high for interval in intervals])


@pytest.mark.parametrize(("round_count", "baseline_round_count"), [(2, 0), (3, 0), (5, 0), (2, 2), (3, 3), (5, 5)])
def test_coverage_with_several_second_rounds_is_about_95_percent(round_count, baseline_round_count):
    assert 0.92 <= measure_round_coverage(round_count, baseline_round_count, round_std=4) <= 0.99


def test_one_second_round_undercovers_and_is_flagged():
    assert measure_round_coverage(1, 0, round_std=4) < 0.8
    for round_counts, expected in (((1, 0), True), ((3, 1), True), ((2, 0), False), ((0, 0), False)):
        interval = compute_interval(*simulate_second_rounds(np.random.default_rng(0), *round_counts, 4))
        assert (interval.one_second_round, interval.one_seed, interval.paired_seeds) == (expected, False, True)


def test_variance_of_shared_second_rounds_cancels():
    run, _ = simulate_second_rounds(np.random.default_rng(0), 3, 0, 10)
    interval = compute_interval({key: run[key] + 2 for key in reversed(run)}, run)
    assert (interval.difference, interval.low, interval.high) == pytest.approx((2, 2, 2))


def test_shared_variance_cancels():
    run, _ = simulate_runs(np.random.default_rng(0), range(3), None, 10)
    interval = compute_interval({seed: run[seed] + 2 for seed in reversed(run)}, run)
    assert (interval.difference, interval.low, interval.high) == pytest.approx((2, 2, 2))


def test_interval_is_deterministic_and_antisymmetric():
    run, baseline = simulate_runs(np.random.default_rng(0), range(3), range(3), 4)
    interval, reverse = compute_interval(run, baseline), compute_interval(baseline, run)
    assert interval == compute_interval(run, baseline)
    assert (interval.low, interval.high) == pytest.approx((-reverse.high, -reverse.low))


@pytest.mark.parametrize(
    ("seeds", "baseline_seeds", "one_seed", "is_paired"),
    [([1], [1], True, True), ([1, 2], [1], True, False), ([1, 2], None, False, False), (None, None, False, True)],
)
def test_single_and_unpaired_seeds_are_flagged(seeds, baseline_seeds, one_seed, is_paired):
    interval = compute_interval(*simulate_runs(np.random.default_rng(0), seeds, baseline_seeds, 4))
    assert (interval.one_seed, interval.paired_seeds) == (one_seed, is_paired)


def test_memory_is_bounded_at_full_size():
    runs = simulate_runs(np.random.default_rng(0), range(5), range(5), 4, question_count=10_507)
    tracemalloc.start()
    compute_interval(*runs)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 30e6


SPANS = st.lists(st.sampled_from(["Oslo", "Oslo fjord", "Bergen", "7", ""]), max_size=3)


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
@given(pairs=st.lists(st.tuples(st.none() | SPANS, SPANS), min_size=1, max_size=6))
def test_batched_aggregation_of_means_equals_the_reported_scores(metric, pairs):
    examples = Examples(Example(str(index), "Q?", "C.", references=(gold,)) for index, (_, gold) in enumerate(pairs))
    predictions = {str(index): prediction for index, (prediction, _) in enumerate(pairs) if prediction is not None}
    expected = score_predictions(predictions, examples, metric.name).values
    means = np.mean([metric.compute_statistics(prediction, [gold]) for prediction, gold in pairs], axis=0)
    scores = metric.aggregate_statistics(np.tile(means, (2, 3, 1)))
    assert list(scores) == list(metric.display_names) == [metric.secondary_key, metric.primary_key]
    for key, values in scores.items():
        assert values == pytest.approx(np.full((2, 3), expected[key]))


def test_interval_covers_a_micro_averaged_difference():
    rng = np.random.default_rng(0)
    compute_score = get_metric("multispanqa").compute_primary_score

    def simulate_trial(gold_counts, recall):
        matches = rng.binomial(gold_counts, np.where(gold_counts > 1, recall + rng.normal(0, 0.05), 0.9))
        return np.stack([matches, matches, matches, matches + 1, gold_counts], axis=1).astype(float)

    def simulate_pair(seed_count, question_count):
        gold_counts = rng.choice([1, 8], question_count)
        return [
            {TrialKey(seed): simulate_trial(gold_counts, recall) for seed in range(seed_count)} for recall in (0.7, 0.4)
        ]

    scores, baseline_scores = (compute_score(np.mean(list(run.values()), axis=1)) for run in simulate_pair(1000, 1000))
    expected = scores.mean() - baseline_scores.mean()
    intervals = [
        compute_paired_interval(*simulate_pair(3, 80), compute_score, resample_count=200, seed=seed)
        for seed in range(300)
    ]
    assert 0.92 <= np.mean([interval.low <= expected <= interval.high for interval in intervals]) <= 0.99
