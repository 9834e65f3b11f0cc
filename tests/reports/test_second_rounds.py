"""Runs that differ only in the seeds of their second round are repeats of one method."""

import csv
import io
import shutil
from pathlib import Path
from statistics import stdev

import pytest

import qarr
from qarr.reports.renderers.csv import render_losses, render_predictions
from qarr.storage import RUN_FILE, read_record, write_record

NOTE = "With one second round, the interval leaves out"


def get_names(**options):
    return [row["name"] for row in qarr.report(**options)["tests"][0]["rows"]]


@pytest.fixture
def _write_repeats(write_grid, write_second_round):
    write_grid("runs/plain", 2, zero_shot=True)
    for seed, correct_count in ((1, 10), (2, 18)):
        write_grid(f"runs/grid-{seed}", correct_count, zero_shot=True, **write_second_round(f"m{seed}", seed=seed))


@pytest.mark.usefixtures("_write_repeats")
def test_spread_and_interval_include_the_variance_between_second_rounds():
    report = qarr.report()
    [test] = report["tests"]
    zero_shot, trained = test["rows"][0]["results"]
    assert [(row["name"], row["caveats"]) for row in test["rows"]] == [("base + second round", []), ("base", [])]
    assert (zero_shot["f1"], trained["f1"], trained["seeds"]) == ([50, 90], [50, 90, 50, 90], [1, 1, 2, 2])
    assert trained["f1_std"] == pytest.approx(stdev([50, 90, 50, 90]))
    assert zero_shot["second_rounds"] == [f"augment seed 42, pretrain seed {seed}" for seed in (1, 2)]
    for difference in test["differences"]:
        assert (difference["difference"], difference["one_second_round"]) == (60, False)
        assert difference["low"] < 0
    f1_table = report.parts[0].tables[0]
    assert (f1_table.header[-2:], f1_table.rows[0][-2:]) == (["Seeds", "Second rounds"], ["2", "2"])
    assert NOTE not in report.markdown()
    assert "2 seeds and 2 second rounds" in report.paper.markdown()


@pytest.mark.usefixtures("_write_repeats")
def test_one_second_round_has_a_note_in_every_format():
    report = qarr.report("runs/plain", "runs/grid-1", out="report")
    assert all(item["one_second_round"] and item["low"] > 0 for item in report["tests"][0]["differences"])
    for name in ("report.md", "report.tex", "report.html", "differences.csv", "paper.tex", "paper.md", "paper.csv"):
        assert NOTE in Path("report", name).read_text()
    assert "second_round" not in report.csv()


@pytest.mark.usefixtures("_write_repeats")
def test_files_distinguish_the_second_rounds():
    report = qarr.report()
    scores = next(csv.DictReader(io.StringIO(report.csv())))
    assert (scores["run"], scores["second_rounds"]) == ("base + second round", "2")
    for render, key in ((render_predictions, "id"), (render_losses, "step")):
        rows = list(csv.DictReader(io.StringIO(render(report._contents))))
        assert len({(row["run"], row["shots"], row["seed"], row["second_round"], row[key]) for row in rows}) == len(
            rows
        )
    assert "16 shots, seed 1 (augment seed 42, pretrain seed 2)" in report.html()


@pytest.mark.usefixtures("_write_repeats")
def test_different_names_keep_repeats_apart():
    assert get_names(names={"runs/grid-2": "A"}) == ["A", "base"]
    assert get_names(names={"runs/grid-1": "A", "runs/grid-2": "A"}) == ["A", "base"]
    assert get_names(names={"runs/grid-1": "A", "runs/grid-2": "B"}) == ["A", "B", "base"]


@pytest.mark.usefixtures("_write_repeats")
def test_a_trial_that_one_second_round_lacks_is_a_caveat():
    shutil.rmtree("runs/grid-2/shots-16-seed-2")
    [test] = qarr.report()["tests"]
    assert test["rows"][0]["caveats"] == ["Incomplete: the scores come from 3 of 4 cells."]
    assert test["differences"][1]["difference"] == pytest.approx(test["rows"][0]["results"][1]["f1_mean"] - 10)


@pytest.mark.parametrize(
    ("round_options", "grid_options", "expected_row_count"),
    [
        ({"seed": 1}, {}, 1),
        ({"augment_settings": {"seed": 1}}, {}, 1),
        ({"seed": 1, "augment_settings": {"seed": 1}}, {}, 1),
        ({"augment_settings": {"seed": 1, "data": "other sample"}, "augment_result": {"source_hash": "a"}}, {}, 1),
        ({"augment_settings": {"seed": 1, "data": "other sample"}, "augment_result": {"source_hash": "b"}}, {}, 2),
        ({"augment_settings": {"seed": 1, "passages": "other text"}}, {}, 2),
        ({}, {}, 2),  # The same seeds gave other weights.
        ({"seed": 1, "data": "other rows"}, {}, 2),
        ({"seed": 1, "ratio": 0.5}, {}, 2),
        ({"seed": 1, "max_steps": 9}, {}, 2),
        ({"seed": 1, "model": "acme/large"}, {}, 2),
        ({"seed": 1}, {"head": "qase"}, 2),
        ({"seed": 1}, {"trial_fields": {"example_ids": ["other"]}}, 2),
    ],
)
def test_only_seeds_may_differ(write_grid, write_second_round, round_options, grid_options, expected_row_count):
    source = {"augment_result": {"source_hash": "a"}}
    write_grid("runs/a", **write_second_round("one", **source))
    write_grid("runs/b", **write_second_round("two", **source | round_options), **grid_options)
    assert len(get_names()) == expected_row_count


def test_model_of_a_train_run_is_labelled(write_grid, write_second_round):
    write_grid("runs/a", **write_second_round("one"))
    path = Path("runs/one", RUN_FILE)
    write_record(path, read_record(path) | {"kind": "train"})
    assert get_names() == ["base + training"]


def test_real_runs_merge(get_tiny_model_directory):
    options = {"data": "sample", "limit": 3, "max_answer_tokens": 2}
    for augment_seed, pretrain_seed in ((1, 1), (2, 1), (2, 2)):
        data = qarr.augment("sample", limit=0, cloze=4, seed=augment_seed)
        model = qarr.pretrain(get_tiny_model_directory("bart"), data, max_steps=1, seed=pretrain_seed)
        qarr.fewshot(model, shots=[2], seeds=[1], max_steps=1, **options)
        qarr.evaluate(model, **options)
    rows = {row["name"]: row["results"] for row in qarr.report()["tests"][0]["rows"]}
    assert {name: len(set(results[-1]["second_rounds"])) for name, results in rows.items()} == {
        "bart + second round (evaluated)": 3,
        "bart + second round": 3,
        "bart (untrained, predefined template)": 0,
    }
