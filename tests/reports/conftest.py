"""Fixtures that write run directories with given answers, without a model."""

import json
from dataclasses import asdict
from itertools import product
from pathlib import Path

import pytest

import qarr
from qarr.datasets.formats.prediction_files import format_official_prediction, write_predictions
from qarr.models.registry import compute_model_fingerprint
from qarr.runs.hashing import hash_examples
from qarr.runs.questions import save_questions
from qarr.storage import RUN_FILE, write_record


def _build_questions(count=20, start_index=0):
    return qarr.load_examples(
        [
            {
                "id": f"q{index}",
                "question": f"{('Where is', 'Who built')[index % 2]} pier {index}?",
                "context": f"Pier {index} stands in Oslo, far from Bergen.",
                "answer": "Oslo",
            }
            for index in range(start_index, start_index + count)
        ]
    )


def _write_trial(directory, test, answers):
    scored_examples = test.subset(example for example in test if answers[example.id] is not None)
    scored_examples.notes = test.notes
    official = {example.id: format_official_prediction(answers[example.id], test.metric) for example in scored_examples}
    write_predictions(directory / "predictions.json", official)
    with (directory / "answers.jsonl").open("w") as file:
        for index, example in enumerate(scored_examples):
            starts = {text: example.context.find(text) for text in answers[example.id]}
            spans = [
                asdict(qarr.Span(text, offset, offset + len(text))) for text, offset in starts.items() if offset >= 0
            ]
            print(json.dumps({"id": example.id, "confidence": index / len(scored_examples), "spans": spans}), file=file)
    return qarr.score(official, scored_examples).to_dict() | {"left_out": len(test) - len(scored_examples)}


def _write_grid(
    directory, correct_count=10, *, test=None, shots=(16,), seeds=(1, 2), answer=None, zero_shot=False, **overrides
):
    """Write a fewshot run that answers the first `correct_count` questions, or as `answer(index, shots, seed)` does."""
    directory, test = Path(directory), test or _build_questions()
    answer = answer or (lambda index, shot_count, seed: ["Oslo" if index < correct_count else "Bergen"])
    finished, caveats, trial_fields = (
        overrides.pop("finished", True),
        overrides.pop("caveats", []),
        overrides.pop("trial_fields", {}),
    )
    model = overrides.pop("model_name", overrides.get("model", "acme/base"))
    for shot_count, seed in [*product(shots, seeds), *[(0, None)] * zero_shot]:
        trial_directory = directory / (f"shots-{shot_count}-seed-{seed}" if shot_count else "zero-shot")
        scores = _write_trial(
            trial_directory, test, {example.id: answer(index, shot_count, seed) for index, example in enumerate(test)}
        )
        training_fields = (
            {"example_ids": [f"t{shot_count}-{seed}"], "losses": [2.0, 1.0, 0.5], **trial_fields} if shot_count else {}
        )
        write_record(trial_directory / "cell.json", {"shots": shot_count, "seed": seed, **scores, **training_fields})
    save_questions(test, directory)
    settings = {"shots": shots, "seeds": seeds, "data": f"{shots}{seeds}", "model": "acme/base"}
    settings |= {"test": hash_examples(test), "test_name": test.name, "questions": len(test), "metric": test.metric}
    settings |= {"template": {"name": "predefined"}, **overrides}
    result = (
        {"result": {"model": model, "base": None, "caveats": caveats}, "finished": "2026-01-01"} if finished else {}
    )
    write_record(directory / RUN_FILE, {"kind": "fewshot", "settings": settings, **result})
    return directory


def _write_second_round(name, ratio=0.25, cloze=0, *, augment_settings=(), augment_result=(), **pretrain_settings):
    """Write an augment run and a pretrain run, and return the `write_grid` options of a grid on that model."""
    data, model = Path("runs", f"{name}-data"), Path("runs", name)
    augment_settings = {"ratio": ratio, "ask": "tail", "cloze": cloze, "seed": 42} | dict(augment_settings)
    pretrain_settings = {"model": "acme/base", "data": str(augment_settings), "seed": 42} | pretrain_settings
    result = {"model": "acme/base", "data": data.name, "rows": 9, "steps": 2, "seconds": 1, "losses": [1, 0.5]}
    records = {
        data: {"kind": "augment", "settings": augment_settings, "result": {"rows": 9} | dict(augment_result)},
        model: {"kind": "pretrain", "settings": pretrain_settings, "result": result},
    }
    for directory, record in records.items():
        directory.mkdir(parents=True)
        write_record(directory / RUN_FILE, record)
    (model / "model.safetensors").write_text(name)
    return {"model": compute_model_fingerprint(str(model)), "model_name": str(model)}


@pytest.fixture(scope="session")
def write_second_round():
    return _write_second_round


@pytest.fixture(scope="session")
def build_questions():
    return _build_questions


@pytest.fixture(scope="session")
def write_grid():
    return _write_grid


@pytest.fixture(scope="session")
def special_text():
    return "=SUM(A1) <script>window.hit=1</script> [bold] %_& a|b $x$ \\input{x} *c* \x1b[31m\x00\u202e end"


@pytest.fixture(scope="session")
def special_text_report(tmp_path_factory, special_text):
    """A saved report with `special_text` in a passage, a question, an answer, a caveat and a row name."""
    directory = tmp_path_factory.mktemp("special_text")
    context = f"😀 𝒳 {special_text} <!-- 😀 Łódź lies by 𝒴 Oslo."
    record = {"id": "odd", "question": special_text, "context": context, "answer": "Łódź lies"}
    test = qarr.Examples([*qarr.load_examples([record]), *_build_questions(44)], name="<i>$y$.csv")

    def get_answer(index, shots, seed):
        return [("lies by 𝒴" if seed == 1 else special_text) if index == 0 else "Oslo" if index <= 30 else "Bergen"]

    run = _write_grid(
        directory / "ours", test=test, answer=get_answer, caveats=[special_text], model="acme/other", zero_shot=True
    )
    baseline = _write_grid(directory / "plain", 5, test=test)
    return qarr.report(baseline, run, names={run: special_text, baseline: "_plain"}, out=directory / "report")
