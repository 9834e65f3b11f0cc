import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import build_rows

import qarr
from qarr.metrics import score_predictions
from qarr.pipelines import sweeps
from qarr.pipelines.runner import load_pipeline
from qarr.resources import get_resource_directory

STEP_COUNTS = {
    "quickstart": 3,
    "cloze": 4,
    "ablations": 5 + 3 * 5 + 1,
    "qarr-study": 12 + 36 + 108 + 27 + 27 + 1,
    "qase-table1": 2 * 24 + 1,
    "qase-table6": 2 * 6 + 1,
    "qase-table7": 3 * 4,
    "qase-table9": 2 * 24 + 12 + 1,
    "qase-gpt": 6 + 1,
}
SWEEPS = """
    [variables]
    ratios = [0, 0.5]
    data = "sample"
    steps = ""
    [defaults]
    max-steps = "${steps}"
    [[stage]]
    command = "augment"
    data = "${data}"
    sweep.ratio = "${ratios}"
    [[stage]]
    name = "first"
    command = "pretrain"
    sweep.setup = [{ model = "bart", head = "qase" }, { model = "t5" }, { model = "" }]
    [[stage]]
    command = "pretrain"
    [[stage]]
    command = "fewshot"
    model = { from = "first" }
    test = "tests/${ratio}.csv"
    sweep.shots = [16, [32, 64]]
"""


def load_steps(text, **options):
    Path("study.toml").write_text(text)
    return load_pipeline("study.toml", **options)


@pytest.mark.parametrize("path", sorted(get_resource_directory("pipelines").glob("*.toml")), ids=lambda path: path.stem)
def test_bundled_pipelines_pass_a_dry_run(run_cli, tmp_path, path):
    result = run_cli("run", path.stem, "--dry-run")
    assert (result.returncode, len(result.stdout.splitlines())) == (0, STEP_COUNTS[path.stem])
    assert "Warning: Stage" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_stages_chain_and_finished_steps_are_reused(run_cli, get_tiny_model_directory, tmp_path):
    (tmp_path / "study.toml").write_text(f"""
        [[stage]]
        command = "augment"
        data = "sample"
        ratio = 0
        [[stage]]
        command = "pretrain"
        model = {json.dumps(str(get_tiny_model_directory("t5")))}
        max-steps = 1
        [[stage]]
        command = "evaluate"
        data = "sample"
        limit = 2
        max_answer_tokens = 2
    """)
    _, model, scores = qarr.run("study.toml")
    assert (model["rows"], scores["model"], scores["count"]) == (120, str(model), 2)
    repeated = run_cli("run", "study.toml")
    assert repeated.stderr.count("finished already") == 3
    assert str(scores) in repeated.stdout


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
        ('command = "sing"', "command must be one of"),
        ('command = "augment"\nratoi = 1', "no option ratoi"),
        ('command = "augment"\nratio = "half"', "ratio can't be 'half'"),
        ('command = "fewshot"\nshots = "16,32"', "shots can't be"),
        ('command = "fewshot"\nseed = 1', "no option seed"),
        ('command = "evaluate"\nmodel = "t5"', "needs data"),
        ('command = "augment"\nsweep.ratoi = [1]', "no option ratoi"),
        ('command = "augment"\nsweep.ratio = 1', "sweep.ratio must be a list"),
        ('command = "augment"\nsweep = 1', "sweep must be a table"),
        ('command = "augment"\nsweep.ratio = [1, "half"]', "ratio can't be 'half'"),
        ('command = "augment"\nsweep.ratio = [1, 1]', "lists 1 twice"),
        ('command = "augment"\nratio = 1\nsweep.ratio = [1]', "ratio is both set and swept"),
        ('command = "augment"\nsweep.ratio = "${ratios}"', "neither a variable nor swept"),
        ('command = "augment"\nsweep.template = ["nope"]', "Unknown template nope"),
        ('command = "augment"\nname = "../up"', "name must be letters"),
        ('command = "augment"\nname = "Augment"', "an earlier stage is named"),
        ('command = "pretrain"\nmodel = "t5"\nsweep.head = ["qaze"]', "head must be one of"),
        ('command = "pretrain"\nmodel = { from = "augment" }', "model can't come from 'augment'"),
        ('command = "report"', "needs runs"),
    ],
)
def test_an_invalid_stage_is_rejected_at_load_time(tmp_path, stage, cause):
    (tmp_path / "study.toml").write_text(f'[[stage]]\ncommand = "augment"\n[[stage]]\n{stage}')
    with pytest.raises(qarr.QarrError, match=rf"study\.toml, stage 2: .*{cause}"):
        load_pipeline("study.toml")


def test_sweep_values_propagate_to_later_stages():
    steps = load_steps(SWEEPS)
    assert [step.stage_name for step in steps] == ["augment"] * 2 + ["first"] * 4 + ["pretrain"] * 4 + ["fewshot"] * 8
    assert [step.options for step in steps[2:4]] == [{"model": "bart", "head": "qase"}, {"model": "t5"}]
    for step in steps[6:10]:  # Its data and its model come from one ratio.
        assert steps[step.inputs["model"]].inputs["data"] == step.inputs["data"]
    assert (steps[-1].options, steps[-1].inputs) == ({"test": "tests/0.5.csv", "shots": [32, 64]}, {"model": 5})
    assert steps[-2].options["shots"] == [16]


def test_variables_are_set_from_text_and_keep_their_types():
    steps = load_steps(SWEEPS, variables={"ratios": "0.5,1", "data": "2024", "steps": "7"}, output_directory="study")
    assert steps[0].options == {"data": "2024", "ratio": 0.5, "out": Path("study/augment/ratio-0.5")}
    assert [step.options.get("max_steps") for step in steps[1:3]] == [None, 7]
    extended_steps = load_steps(SWEEPS, variables={"ratios": [0, 0.5, 1]}, output_directory="study")
    assert {step.options["out"] for step in steps} < {step.options["out"] for step in extended_steps}
    with pytest.raises(qarr.QarrError, match=r"study\.toml: there is no variable ratio to set\. It has ratios, "):
        load_steps(SWEEPS, variables={"ratio": "1"})
    with pytest.raises(qarr.QarrError, match="has max_stpes, which is no option"):
        load_steps(SWEEPS.replace("max-steps", "max-stpes"))


@given(st.lists(st.text(max_size=40) | st.sampled_from(["a/t5", "b/t5", "T5", "t5", ".."]), unique=True, max_size=5))
def test_each_swept_value_has_a_unique_ascii_directory_name(values):
    names = [sweeps.format_directory_name([sweeps.SweepValue("stage", "model", value, {})]) for value in values]
    assert len({name.lower() for name in names}) == len(values)
    assert all(Path(name).name == name and name.isascii() for name in names)


def test_an_encoder_passes_through_every_stage(get_tiny_model_directory):
    Path("study.toml").write_text(f"""
        [defaults]
        max_steps = 1
        [[stage]]
        command = "augment"
        data = "sample"
        ratio = 0.25
        limit = 8
        [[stage]]
        command = "pretrain"
        model = {json.dumps(str(get_tiny_model_directory("bare-roberta")))}
        [[stage]]
        command = "fewshot"
        data = "sample"
        shots = 2
        seeds = 1
        limit = 3
        [[stage]]
        command = "report"
    """)
    *_, grid, report = qarr.run("study.toml")
    assert sum("random head" in caveat for caveat in grid["caveats"]) == 1
    trained, base = report["tests"][0]["rows"]
    assert "second round" in trained["name"]
    assert [result["shots"] for result in trained["results"]] == [0, 2]
    assert any("random head" in caveat for caveat in base["caveats"])


def test_a_step_is_rerun_when_its_input_changes_and_never_overwritten(run_cli, get_tiny_model_directory, tmp_path):
    (tmp_path / "study.toml").write_text(f"""
        [[stage]]
        command = "evaluate"
        model = {json.dumps(str(get_tiny_model_directory("t5")))}
        data = "rows.json"
        limit = 2
        max_answer_tokens = 2
        [[stage]]
        command = "score"
    """)
    assert "Stage 1 (evaluate), data: rows.json: no such file" in run_cli("run", "study.toml").stderr
    (tmp_path / "rows.json").write_text(json.dumps(build_rows(3)))
    evaluated, scored = qarr.run("study.toml")
    assert (scored["f1"], scored["count"], scored["missing"]) == (evaluated["f1"], 2, 0)
    assert [row["kind"] for test in qarr.report()["tests"] for row in test["rows"]] == ["evaluate"]
    assert "scores are in named/score" in run_cli("run", "study.toml", "--out", "named").stdout
    (tmp_path / "rows.json").write_text(json.dumps(build_rows(3, start_index=3)))
    assert not {run.path for run in qarr.run("study.toml")} & {evaluated.path, scored.path}
    assert (
        "named/evaluate holds a run with other settings: data was"
        in run_cli("run", "study.toml", "--out", "named").stderr
    )


def test_bundled_pipelines_are_listed_shown_and_copied(run_cli, tmp_path):
    pipelines = json.loads(run_cli("run", "--list", "--json").stdout)["pipelines"]
    assert {item["name"] for item in pipelines if item["description"]} == STEP_COUNTS.keys()
    text = (get_resource_directory("pipelines") / "qase-table6.toml").read_text()
    assert run_cli("run", "qase-table6", "--show").stdout == text
    run_cli("run", "qase-table6", "--copy", ".")
    repeated = run_cli("run", "quickstart", "--copy", "qase-table6.toml")
    assert (repeated.returncode, "exists already" in repeated.stderr) == (2, True)
    assert (tmp_path / "qase-table6.toml").read_text() == text


@pytest.fixture
def small_variables(tmp_path):
    """Variables that make a QASE pipeline small: a directory with two splits replaces the data set."""
    (tmp_path / "piers").mkdir()
    (tmp_path / "piers/train.json").write_text(json.dumps(build_rows(3)))
    (tmp_path / "piers/dev.json").write_text(json.dumps(build_rows(2, start_index=3)))
    return {"squad": "piers", "multispanqa": "", "max_steps": 1, "max_answer_tokens": 2}


def test_the_qarr_study_runs_at_small_scale(run_cli, get_tiny_model_directory, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(build_rows(10)))
    (tmp_path / "drop.json").write_text(json.dumps(build_rows(4, start_index=20)))
    assignments = f"models={get_tiny_model_directory('t5')} templates=modified2 ratios=0"
    assignments += " drop=drop.json data_sets=rows.json shots=2 seeds=1"
    assignments += " pretrain_steps=1 fewshot_steps=1 max_answer_tokens=2"
    result = run_cli(
        "run", "qarr-study", "--out", "study", "--json", *(f"--set={item}" for item in assignments.split())
    )
    assert result.returncode == 0, result.stderr
    _, model, grid, control, comparison, full_report = json.loads(result.stdout)["stages"]
    assert (model["template"], grid["model"], control["model"]) == (
        "modified2",
        model["out"],
        str(get_tiny_model_directory("t5")),
    )
    differences = [line.split(",") for line in (Path(comparison["out"]) / "differences.csv").read_text().splitlines()]
    assert [fields[3] for fields in differences if fields[1:3] == ["t5 + second round", "t5"]] == ["0", "2"]
    assert full_report["out"] == "study/report"


def test_table_9_runs_at_small_scale_and_includes_table_1(get_tiny_model_directory, small_variables, caplog):
    small_variables |= {
        "flan_t5": [str(get_tiny_model_directory("t5"))],
        "llama": str(get_tiny_model_directory("llama")),
        "quoref": "",
    }
    *runs, report = qarr.run("qase-table9", variables=small_variables)
    assert [(run.settings["head"], run.settings["lora"]) for run in runs[:4]] == [
        ("none", False),
        ("qase", False),
        ("none", True),
        ("qase", True),
    ]
    assert [run["model"] for run in runs[4:]] == [
        *map(str, runs[:4]),
        str(get_tiny_model_directory("t5")),
        str(get_tiny_model_directory("llama")),
    ]
    assert len(report.csv().splitlines()) == 1 + 6
    assert "blank values or none: alpaca" in caplog.text
    table1, table9 = (load_pipeline(name, variables=small_variables) for name in ("qase-table1", "qase-table9"))
    assert table1[:-1] == table9[:8]


def test_table_7_scores_each_models_answers_with_q2(get_tiny_model_directory, small_variables, monkeypatch):
    calls = []

    def record_score_call(task):
        calls.append(task.options)
        return score_predictions(task.predictions, task.examples)

    monkeypatch.setattr("qarr.commands.score._compute_scores", record_score_call)  # Q² requires three real models.
    runs = qarr.run(
        "qase-table7", variables=small_variables | {"model": str(get_tiny_model_directory("t5")), "q2_nli": "owner/nli"}
    )
    assert [run["f1"] for run in runs[4:]] == [run["f1"] for run in runs[2:4]]
    assert calls[0] == {"metric": "q2", "q2_nli": "owner/nli"}


def test_an_endpoint_with_a_password_is_rejected_and_not_printed(run_cli, tmp_path):
    stage = 'command = "evaluate"\nmodel = "m"\ndata = "sample"\nsweep.endpoint = ["http://me:hunter22@127.0.0.1/v1"]'
    (tmp_path / "p.toml").write_text(f"[[stage]]\n{stage}\n")
    result = run_cli("run", "p.toml", "--dry-run")
    assert (result.returncode, "OPENAI_API_KEY" in result.stderr) == (2, True)
    assert "hunter22" not in result.stdout + result.stderr


def test_too_few_labels_are_rejected_before_the_second_round(get_tiny_model_directory, run_cli):
    Path("labels.json").write_text(json.dumps(build_rows(30)))
    variables = {
        "passages": "sample",
        "data": "labels.json",
        "model": str(get_tiny_model_directory("bart")),
        "questions": 4,
    }
    with pytest.raises(qarr.QarrError, match=r"Stage 3 \(fewshot\), data: 32 shots need 32 .* has 24 beside the 6"):
        qarr.run("cloze", variables=variables)
    assert not Path("runs").exists()

    arguments = ["run", "cloze", "--dry-run", "--set", "data=labels.json"]
    assert "Ask for fewer shots" in run_cli(*arguments).stderr
    assert "Warning" not in run_cli(*arguments, "--set", "shots=16").stderr


def test_the_cloze_recipe_blends_both_rounds():
    _, second_round, grid, _ = load_pipeline("cloze")
    assert (second_round.options["blend"], grid.options["blend"]) == (0.25, 0.5)
