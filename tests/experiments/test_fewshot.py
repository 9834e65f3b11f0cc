import json
import shutil
from dataclasses import replace

import pytest
from tiny_models import build_rows, has_same_weights

import qarr
from qarr.datasets.config import DatasetConfig
from qarr.evaluation.caveats import build_caveats
from qarr.evaluation.evaluator import EvaluationSet
from qarr.experiments.executors import serial
from qarr.runs.directory import read_run

FAST_OPTIONS = {"max_steps": 2, "max_answer_tokens": 3, "device": "cpu"}


def read_trial_record(run, name):
    record = json.loads((run.path / name / "cell.json").read_text())
    del record["seconds"]
    return record


def test_a_trial_is_independent_of_the_rest_of_its_grid(get_tiny_model_directory):
    options = {"keep_models": True, **FAST_OPTIONS}
    full_grid = qarr.fewshot(get_tiny_model_directory("t5"), build_rows(20), shots=[2, 4], seeds=[42, 43], **options)
    separate_run = qarr.fewshot(get_tiny_model_directory("t5"), build_rows(20), shots=[4], seeds=[43], **options)
    name = "shots-4-seed-43"
    assert read_trial_record(full_grid, name) == read_trial_record(separate_run, name)
    assert len(set(read_trial_record(full_grid, name)["example_ids"])) == 4
    assert (
        read_trial_record(full_grid, name)["example_ids"]
        != read_trial_record(full_grid, "shots-4-seed-42")["example_ids"]
    )
    assert has_same_weights(full_grid.path / name / "model", separate_run.path / name / "model")
    assert [(row["shots"], len(row["f1"])) for row in full_grid["results"]] == [(2, 2), (4, 2)]
    assert qarr.Reader.load(full_grid.path / name / "model").config.history[-1].kind == "fewshot"
    assert "held-out questions |" in (full_grid.path / name / "model" / "README.md").read_text()


def test_finished_trials_are_not_repeated(get_tiny_model_directory, monkeypatch):
    run_trial, trained_seeds = serial.run_trial, []

    def interrupt_second_seed(trial, *args):
        if trial.plan:
            trained_seeds.append(trial.plan.config.seed)
        if trained_seeds == [1, 2]:
            raise KeyboardInterrupt
        return run_trial(trial, *args)

    monkeypatch.setattr(serial, "run_trial", interrupt_second_seed)
    with pytest.raises(KeyboardInterrupt):
        qarr.fewshot(get_tiny_model_directory("t5"), build_rows(10), shots=[2], seeds=[1, 2], **FAST_OPTIONS)
    assert (
        len(
            qarr.fewshot(get_tiny_model_directory("t5"), build_rows(10), shots=[2], seeds=[1, 2], **FAST_OPTIONS)[
                "results"
            ][0]["f1"]
        )
        == 2
    )
    assert trained_seeds == [1, 2, 2]


def test_the_test_set_is_held_out_by_passage():
    data = [
        {**row, "id": f"{row['id']}-{copy_index}", "context": row["context"] + " " * copy_index}
        for row in build_rows(10)
        for copy_index in range(3)
    ]
    splits = DatasetConfig().open_splits(data)
    train = splits.train(24, 42)
    assert len(splits.test) == 6
    assert not {example.context.strip() for example in train} & {example.context.strip() for example in splits.test}
    assert splits.train(8, 42) == train[:8]
    with pytest.raises(qarr.QarrError, match="25 shots need 25"):
        splits.train(25, 42)


def test_a_directory_gives_its_dev_split_or_else_a_held_out_one(tmp_path):
    (tmp_path / "train.json").write_text(json.dumps(build_rows(10)))
    assert len(DatasetConfig().open_splits(tmp_path).test) == 2
    (tmp_path / "dev.json").write_text(json.dumps(build_rows(3, start_index=10)))
    assert [example.id for example in DatasetConfig().open_splits(tmp_path).test] == ["q10", "q11", "q12"]


def test_splinters_own_splits_are_used(shared_data):
    splits = DatasetConfig().open_splits(shared_data / "squad")
    assert splits.train(16, 43) == qarr.load_examples(
        shared_data / "squad/squad-train-seed-43-num-examples-16.jsonl.gz"
    )
    assert len(splits.test) == 10507


def test_train_test_overlap_is_reported(get_tiny_model_directory):
    test = [*build_rows(3, start_index=1), {**build_rows(1)[0], "question": "And where else?"}]
    run = qarr.fewshot(get_tiny_model_directory("t5"), build_rows(2), test=test, shots=[2], seeds=[42], **FAST_OPTIONS)
    record = read_trial_record(run, "shots-2-seed-42")
    assert (record["count"], record["left_out"], record["shared_passages"]) == (3, 1, 1)
    assert any("trained on, and are left out" in caveat for caveat in run["caveats"])


def test_rejected_training_examples_are_reported(get_tiny_model_directory, caplog):
    data = build_rows(16)
    data[3]["answer_start"] = data[3]["context"].index(data[3]["answer"]) + 1
    data[5]["answer"] = "Atlantis"
    data[7] |= {"answer": "Atlantis", "context": "tide " * 600}
    run = qarr.fewshot(
        get_tiny_model_directory("t5"), data, test=build_rows(2, start_index=50), shots=[16], seeds=[42], **FAST_OPTIONS
    )
    notes = read_trial_record(run, "shots-16-seed-42")["notes"]
    assert notes["offset repaired"] == ["q3"]
    assert set(notes["answer not in the passage"]) == {"q5", "q7"}
    assert "Training on 14 of 16" in caplog.text
    assert any("trained on 14 examples" in caveat for caveat in run["caveats"])


def test_the_zero_shot_score_is_that_of_evaluate(get_tiny_model_directory):
    test = build_rows(4, start_index=50)
    run = qarr.fewshot(get_tiny_model_directory("t5"), build_rows(2), test=test, shots=[2], seeds=[42], **FAST_OPTIONS)
    separate_run = qarr.evaluate(get_tiny_model_directory("t5"), test, max_answer_tokens=3, device="cpu")
    assert run["zero_shot"] == {"f1": separate_run["f1"], "exact_match": separate_run["exact_match"]}
    assert (run.path / "zero-shot/answers.jsonl").read_text() == (separate_run.path / "answers.jsonl").read_text()
    record = read_trial_record(run, "zero-shot")
    assert (record["shots"], record["seed"], [row["shots"] for row in run["results"]]) == (0, None, [2])
    assert record.keys() <= read_trial_record(run, "shots-2-seed-42").keys()


def test_the_control_is_the_same_grid_on_the_base(run_cli, get_tiny_model_directory, tmp_path):
    base = shutil.copytree(
        get_tiny_model_directory("t5"), tmp_path / "t5"
    )  # Named like an alias, which it must not become.
    (tmp_path / "rows.json").write_text(json.dumps(build_rows(15)))
    prompt_options = {"template": "modified2", "objective": "rebuild", "max_length": 100}
    model = qarr.pretrain("./t5", build_rows(4, start_index=90), max_steps=2, learning_rate=0.01, **prompt_options)
    command = ["fewshot", "--data", "rows.json", "--shots", 2, "--seeds", "1,2", "--max-steps", 2, "--control"]
    command += ["--max-answer-tokens", 3, "--device", "cpu", "--no-zero-shot"]
    table = run_cli(*command).stdout
    result = json.loads(run_cli(*command, "--json").stdout)
    control = read_run(tmp_path / result["out"] / "control")
    separate_run = qarr.fewshot(
        base, "rows.json", shots=[2], seeds=[1, 2], zero_shot=False, **prompt_options, **FAST_OPTIONS
    )
    assert control.settings == separate_run.settings
    assert read_trial_record(control, "shots-2-seed-2") == read_trial_record(separate_run, "shots-2-seed-2")
    assert (result["control"]["results"], result["zero_shot"]) == (separate_run["results"], None)
    [difference] = result["control"]["differences"]
    assert difference["difference"] == pytest.approx(
        result["results"][0]["f1_mean"] - separate_run["results"][0]["f1_mean"]
    )
    assert f"[{difference['low']:+.1f}, {difference['high']:+.1f}]" in table

    with pytest.raises(qarr.QarrError, match="has had no second round"):
        qarr.fewshot(base, "rows.json", shots=[2], control=True)
    shutil.rmtree(base)
    with pytest.raises(qarr.QarrError, match=r"--control needs t5, the base of .* missing"):
        qarr.fewshot(model, "rows.json", shots=[2], control=True)


def test_a_rerun_with_one_changed_setting_neither_reuses_nor_overwrites(get_tiny_model_directory):
    grid = {"shots": [2], "seeds": [1], "zero_shot": False, **FAST_OPTIONS}
    original_run = qarr.fewshot(get_tiny_model_directory("t5"), build_rows(5), **grid)
    original_files = {path: path.read_bytes() for path in original_run.path.rglob("*.json*")}
    with pytest.raises(qarr.QarrError, match=r"other settings: learning_rate was 0\.0001, now 0\.1\. "):
        qarr.fewshot(get_tiny_model_directory("t5"), build_rows(5), learning_rate=0.1, out=original_run, **grid)
    changed_run = qarr.fewshot(get_tiny_model_directory("t5"), build_rows(5), learning_rate=0.1, **grid)
    assert (
        read_trial_record(changed_run, "shots-2-seed-1")["losses"]
        != read_trial_record(original_run, "shots-2-seed-1")["losses"]
    )
    assert original_files == {path: path.read_bytes() for path in original_run.path.rglob("*.json*")}
    assert qarr.fewshot(get_tiny_model_directory("t5"), build_rows(5), save_every=1, **grid).path == original_run.path


@pytest.mark.parametrize(
    ("base", "header", "expected_text"),
    [
        ("google-t5/t5-base", "SQuAD", "trained on SQuAD, which this test set is from"),
        ("google/flan-t5-base", "NaturalQuestionsShort", "trained on Natural Questions, which this test set is from"),
        ("google-t5/t5-base", "HotpotQA", "trained on SQuAD: scores on such data"),
        ("google-t5/t5-base", None, "trained on SQuAD: scores on such data"),
        ("facebook/bart-base", "SQuAD", None),
    ],
)
def test_the_base_models_data_set_is_named_only_where_it_is_known(tmp_path, base, header, expected_text):
    passage = {"context": "Ann won.", "qas": [{"qid": "a", "question": "Who won?", "answers": ["Ann"]}]}
    lines = [{"header": {"dataset": header}}, passage] if header else [passage]
    (tmp_path / "squad-like.jsonl").write_text("\n".join(map(json.dumps, lines)))
    splits = DatasetConfig().open_splits(build_rows(2), "squad-like.jsonl")
    counts = {"left_out": 0, "shared_passages": 0, "truncated": 0}
    caveats = build_caveats(base, EvaluationSet(splits.test, 5, splits.test_source, False), [counts])
    assert caveats[0] == "Only 1 of the 5 test questions were used."
    assert [expected_text in caveat for caveat in caveats[1:]] == ([True] if expected_text else [])


def test_a_kept_trial_model_is_what_finetune_saves(get_tiny_model_directory):
    answer = "the old grey pier " * 20 + "in Oslo"
    data = [
        *build_rows(1),
        {"id": "long", "question": "What fell?", "context": f"Then {answer} fell.", "answer": answer},
    ]
    options = {"max_steps": 2, "device": "cpu"}
    grid = {
        "test": build_rows(1, start_index=50),
        "shots": [2],
        "seeds": [42],
        "keep_models": True,
        "zero_shot": False,
        **options,
    }
    run = qarr.fewshot(get_tiny_model_directory("bart"), data, **grid)
    data.sort(key=lambda row: read_trial_record(run, "shots-2-seed-42")["example_ids"].index(row["id"]))
    model, expected = (
        run.path / "shots-2-seed-42/model",
        qarr.finetune(get_tiny_model_directory("bart"), data, **options),
    )
    config, expected_config = (qarr.Reader.load(path).config for path in (model, expected))
    assert config.max_answer_tokens > 64
    assert replace(config, history=()) == replace(expected_config, history=())
    assert has_same_weights(model, expected)
    fixed_limit_run = qarr.fewshot(get_tiny_model_directory("bart"), data, max_answer_tokens=64, **grid)
    assert qarr.Reader.load(fixed_limit_run.path / "shots-2-seed-42/model").config.max_answer_tokens == 64


@pytest.mark.parametrize("command", ["fewshot", "evaluate", "report"])
def test_a_mistyped_keyword_raises_qarr_error(command):
    with pytest.raises(qarr.QarrError, match="encodng"):
        getattr(qarr, command)("model", "sample", encodng="utf-8")
