import shutil
from pathlib import Path

import pytest

import qarr
from qarr.evaluation.comparison import compute_differences
from qarr.examples import SKIPPED_NO_ANSWER, DataIssue
from qarr.reports.question_types import classify_question
from qarr.storage import RUN_FILE, read_record, write_record


def get_rows(*runs, **options):
    return qarr.report(*runs, **options)["tests"][0]["rows"]


def get_names(*runs, **options):
    return [row["name"] for row in get_rows(*runs, **options)]


def test_array_jobs_merge_and_duplicate_trials_count_once(write_grid):
    write_grid("runs/a", seeds=(1, 2), zero_shot=True)
    write_grid("runs/b", seeds=(2, 3), zero_shot=True, head="none", beta=1.0, lora=False)
    write_grid("runs/c", 15, shots=(32,), seeds=(1,))
    [row] = get_rows("runs", "runs/a")
    assert [(result["shots"], result["seeds"], result["f1_mean"]) for result in row["results"]] == [
        (0, [], 50),
        (16, [1, 2, 3], 50),
        (32, [1], 75),
    ]
    assert row["caveats"] == []


def test_duplicate_trial_with_a_different_score_adds_a_caveat(write_grid):
    [row] = get_rows(write_grid("a", 10), write_grid("b", 12, seeds=(2,)))
    assert row["results"][0]["f1"] == [50, 50]
    assert "50.0 and 60.0" in row["caveats"][0]


def test_jobs_with_different_training_examples_are_not_merged(write_grid):
    other = write_grid("b", seeds=(2, 3), trial_fields={"example_ids": ["other"]})
    assert get_names(write_grid("a"), other, write_grid("c", data="x")) == ["base [a]", "base [b]", "base [c]"]


def test_labels_name_the_differing_settings(write_grid):
    runs = [write_grid("a"), write_grid("b", head="qase", lora=True), write_grid("c", model="acme/large")]
    assert get_names(*runs) == ["base", "base, qase head, LoRA", "large"]
    other = write_grid("d", template={"name": "modified2"})
    assert get_names("a", other) == ["base, predefined template", "base, modified2 template"]
    assert get_names(write_grid("e", precision="bf16"), write_grid("f", precision="fp32"))[0] == "base, precision bf16"
    assert get_names("a", "b", names={"b": "Ours"}) == ["base", "Ours"]


def test_lineage_is_found_in_nearby_directories(write_grid, write_second_round, monkeypatch):
    write_grid("runs/x", **write_second_round("one", 0.25))
    write_grid("runs/y", **write_second_round("two", 0.5, cloze=800), finished=False)
    monkeypatch.chdir("runs/x")
    assert get_names("..") == ["base + second round (ratio 0.25)", "base + second round (ratio 0.5, cloze 800)"]
    Path("../one/model.safetensors").write_text("trained again since")
    assert get_names(".") == ["one"]


def test_a_swept_second_round_finds_its_data_in_another_stage(write_grid, write_second_round):
    for name, ratio in (("one", 0.25), ("two", 0.5)):
        write_grid(f"runs/{name}-grid", **write_second_round(name, ratio))
    Path("augment").mkdir()
    for name in ("one-data", "two-data"):
        Path("runs", name).rename(Path("augment", name))
    assert get_names("runs") == ["base + second round (ratio 0.25)", "base + second round (ratio 0.5)"]
    shutil.copytree("augment/two-data", "other/two-data")
    assert get_names("runs")[1] == "base + second round (on two-data)"


def test_recorded_parents_take_precedence_over_nearby_directories(write_grid, write_second_round):
    for name, ratio in (("one", 0.25), ("two", 0.5)):
        write_grid(f"runs/{name}-grid", **write_second_round(name, ratio))
    Path("archive/2026/models").mkdir(parents=True)
    Path("runs/two").rename("archive/2026/models/renamed")
    Path("runs/two-data").rename("archive/2026/models/rows")
    shutil.copytree("runs/one-data", "archive/2026/models/two-data")  # A search by name would find this run.
    assert get_names("runs")[1] == "two"
    for directory, parents in (
        ("runs/two-grid", {"model": "../../archive/2026/models/renamed"}),
        ("archive/2026/models/renamed", {"data": "../rows"}),
    ):
        write_record(Path(directory, RUN_FILE), read_record(Path(directory, RUN_FILE)) | {"parents": parents})
    assert get_names("runs") == ["base + second round (ratio 0.25)", "base + second round (ratio 0.5)"]


def test_each_run_is_compared_with_its_own_control(write_grid):
    for name, correct_count in (("a", 12), ("b", 16)):
        write_grid(f"runs/{name}", correct_count, model=f"acme/{name}2", zero_shot=True)
        write_grid(f"runs/{name}/control", 8, model=f"acme/{name}", zero_shot=True)
    differences = qarr.report()["tests"][0]["differences"]
    assert [
        (difference["baseline"], difference["shots"], difference["difference"])
        for difference in differences
        if difference["run"] == "b2"
    ] == [
        ("b (control)", 0, 40),
        ("b (control)", 16, 40),
    ]
    for baseline in ("runs/a", "a2"):
        assert {difference["baseline"] for difference in qarr.report(baseline=baseline)["tests"][0]["differences"]} == {
            "a2"
        }


def test_different_test_sets_are_never_compared(write_grid, build_questions):
    report = qarr.report(
        write_grid("a"), write_grid("b", test=build_questions(20, start_index=5), model="acme/other"), baseline="a"
    )
    assert [test["differences"] for test in report["tests"]] == [[], []]
    assert "2 different test sets" in report.markdown()
    with pytest.raises(qarr.QarrError, match="different test sets"):
        compute_differences("a", "b")


def test_differences_use_the_common_questions(write_grid):
    run = write_grid("a", model="acme/other", answer=lambda index, shots, seed: None if index == seed else ["Oslo"])
    [difference] = compute_differences(run, write_grid("b", 11))
    assert (difference["questions"], difference["difference"]) == (18, 50)
    assert "on the 18 of 20 questions" in qarr.report("b", "a").markdown()


def test_unfinished_run_reports_its_finished_trials(write_grid):
    write_grid("a", 15, seeds=(1, 2, 3), finished=False, model="google-t5/t5-base", questions=100)
    (Path("a") / "shots-16-seed-3" / "cell.json").unlink()
    [row] = get_rows("a")
    assert row["results"][0]["seeds"] == [1, 2]
    for expected in ("Unfinished: the scores come from 2 of 3", "Only 20 of the 100", "trained on SQuAD"):
        assert expected in " ".join(row["caveats"])
    [difference] = compute_differences("a", write_grid("b"))
    assert difference["low"] < difference["difference"] == 25 < difference["high"]

    for trial_directory in Path("a").glob("shots-*"):
        shutil.rmtree(trial_directory)
    assert "a has no result yet" in qarr.report("a", "b").notices[0]
    with pytest.raises(qarr.QarrError, match="nothing to report"):
        qarr.report("a")


def test_single_seed_has_a_note_and_no_standard_deviation(write_grid):
    report = qarr.report(
        write_grid("a", seeds=(1,)), write_grid("b", 15, seeds=(1,), head="qase", trial_fields={"tag_f1": 61.5})
    )
    assert "With one seed" in report.markdown()
    assert "±" not in report.markdown()
    assert [table.rows for table in report.parts[0].tables if table.title == "Tag F1"] == [
        [["base, qase head", "61.5", "1"]]
    ]


def test_multispan_differences_are_of_the_micro_average(write_grid):
    towns = ["Oslo", "Bergen", "Vik", "Moss"]
    rows = [
        {"question": f"Where {index}?", "context": " ".join(towns), "answer_spans": towns[: index % 4 + 1]}
        for index in range(12)
    ]
    test = qarr.Examples(qarr.load_examples(rows), metric="multispanqa")
    runs = [
        write_grid(f"r{index}", test=test, model=f"a/{index}", answer=lambda *_, index=index: towns[:index])
        for index in (1, 4)
    ]
    [section] = qarr.report(runs)["tests"]
    single_span, all_spans = (row["results"][0] for row in section["rows"])
    # Precision 1 and recall 12/30, and then 30/48 and 1, with a little for the letters that towns share.
    assert (single_span["exact_match_mean"], all_spans["exact_match_mean"]) == pytest.approx((400 / 7, 1000 / 13))
    assert section["differences"][0]["difference"] == pytest.approx(all_spans["f1_mean"] - single_span["f1_mean"])
    assert single_span["f1_by_type"] == {"where": pytest.approx(single_span["f1_mean"])}


def test_f1_by_question_type(write_grid):
    [row] = get_rows(write_grid("a", answer=lambda index, *_: ["Oslo" if index % 2 or index < 4 else "Bergen"]))
    assert row["results"][0]["f1_by_type"] == {"who": 100, "where": 20}


def test_score_mismatch_adds_a_caveat(write_grid):
    path = write_grid("a") / "shots-16-seed-1" / "predictions.json"
    path.write_text(path.read_text().replace("Bergen", "Oslo"))
    assert "recorded F1 50.00, but its predictions.json scores 100.00" in get_rows("a")[0]["caveats"][0]


def test_blank_drop_answers_cause_no_score_mismatch(write_grid, build_questions):
    notes = [DataIssue(f"blank{index}", SKIPPED_NO_ANSWER) for index in range(5)]
    [row] = get_rows(write_grid("a", test=qarr.Examples(build_questions(), metric="drop", notes=notes)))
    assert (row["results"][0]["f1_mean"], row["caveats"]) == (40, [])


@pytest.mark.parametrize(
    ("question", "expected_type"),
    [
        ("In what year did it open?", "when"),
        ("What is the name of the man who built it?", "what"),
        ("When the war ended, who ruled?", "who"),
        ("When did the man who built it die?", "when"),
        ("The fleet sailed from which port?", "which"),
        ("How much did it cost?", "how many"),
        ("HOW did it end?", "how"),
        ("Name the show.", "other"),
    ],
)
def test_question_types(question, expected_type):
    assert classify_question(question) == expected_type
