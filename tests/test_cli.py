import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import SEQ2SEQ_MODEL_TYPES, build_rows

import qarr
from qarr.cli import app, output


def test_help_imports_neither_torch_nor_spacy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "qarr", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "fewshot" in result.stdout
    assert "typer" in imported
    assert not imported & {"torch", "spacy", "transformers", "datasets"}


def test_version_is_printed(run_cli):
    result = run_cli("--version")
    assert (result.returncode, result.stdout) == (0, f"qarr {qarr.__version__}\n")


@pytest.mark.parametrize("command", ["", *(info.name or info.callback.__name__ for info in app.registered_commands)])
def test_help_shows_no_value_for_flags(run_cli, command):
    help_text = run_cli(*command.split(), "--help").stdout
    assert "--help" in help_text
    assert "<bool>" not in help_text


def test_dir_lists_the_public_names():
    assert set(qarr.__all__) <= set(dir(qarr))


@pytest.mark.parametrize("control", "\x1b\u061c\u200b\u200e\u202a\u202e\u2028\u2066\u2069\ufeff\U000e0041", ids=ascii)
def test_control_characters_do_not_reach_the_terminal(capsys, control):
    output.print_stdout(f"a{control}b")
    output.print_stderr(f"a{control}b")
    output.print_table([f"a{control}b"], [[f"a{control}b"]])
    output.print_json(f"a{control}b")
    assert control not in "".join(capsys.readouterr())


@pytest.mark.parametrize("text", ["می\u200cخواهم", "👩\u200d🔬", "שלום\tŁódź\n", "\u0600١٢", "co\xadoperate\xa0"])
def test_printable_text_and_joiners_are_preserved(text):
    assert output.sanitize_text(text) == text


@given(st.text(st.characters()))
def test_sanitization_preserves_length(text):
    assert len(output.sanitize_text(text)) == len(text)


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("model_type", SEQ2SEQ_MODEL_TYPES)
def test_augment_pretrain_and_fewshot_chain_with_default_paths(
    run_cli, get_tiny_model_directory, monkeypatch, model_type
):
    monkeypatch.setenv("QARR_DATA", "sample")
    augmented = run_cli("augment", "--ratio", "0.25", "--template", "modified2")
    assert "Before" in augmented.stdout
    pretrained = run_cli("pretrain", "--model", get_tiny_model_directory(model_type), "--max-steps", 2)
    assert "Using runs/augment-" in pretrained.stderr
    arguments = ("--shots", "16,128", "--seeds", "42", "--max-steps", 1, "--limit", 3, "--max-answer-tokens", 3)
    grid = run_cli("fewshot", *arguments)
    assert "Using runs/pretrain-" in grid.stderr
    assert "modified2 template" in grid.stderr
    assert "model-written sample" in grid.stdout
    results = json.loads(run_cli("fewshot", *arguments, "--json").stdout)["results"]
    assert [row["shots"] for row in results] == [16, 128]
    assert {"shots", "f1_mean", "f1_std", "f1"} <= results[0].keys()


def test_answer_prints_a_line_for_each_row_and_score_reads_them(run_cli, get_tiny_model_directory, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(build_rows(3)))
    options = ("--model", get_tiny_model_directory("t5"), "--data", "rows.json", "--max-answer-tokens", 3)
    assert [line.split()[0] for line in run_cli("answer", *options).stdout.splitlines()] == ["[q0]", "[q1]", "[q2]"]
    (tmp_path / "answers.jsonl").write_text(run_cli("answer", *options, "--json").stdout)
    scored = json.loads(run_cli("score", "answers.jsonl", "--data", "rows.json", "--json").stdout)
    evaluated = json.loads(run_cli("evaluate", *options, "--json").stdout)
    assert [scored[key] for key in ("f1", "count")] == [evaluated["f1"], 3]
    assert "Worst errors" in run_cli("evaluate", *options).stdout


@pytest.fixture
def note(tmp_path):
    (tmp_path / "note.txt").write_text("Ann won the race.\n\nBob came second in Oslo.\n\nEve stayed at home.")
    return "note.txt"


def test_answer_names_the_default_reader_without_a_warning(run_cli, get_tiny_model_directory, note, monkeypatch):
    monkeypatch.setattr("qarr.models.registry.DEFAULT_READER", str(get_tiny_model_directory("bert")))
    result = run_cli("answer", "Who won?", note)
    assert result.returncode == 0
    assert result.stderr.startswith("Using the default reader")
    assert "CC BY 4.0" in result.stderr


def test_answer_prints_ranked_candidates_with_their_lines(run_cli, get_tiny_model_directory, note):
    arguments = (
        "answer",
        "Who won?",
        note,
        "--model",
        get_tiny_model_directory("bert"),
        "--top-k",
        3,
        "--max-answer-tokens",
        2,
    )
    candidates = json.loads(run_cli(*arguments, "--json", "--no-answer-threshold", 1).stdout)["candidates"]
    lines = run_cli(*arguments, "--no-answer-threshold", 1).stdout.splitlines()
    assert len(candidates) == 3
    assert lines[::3] == [f"{rank}. {' '.join(item['answer'].split())}" for rank, item in enumerate(candidates, 1)]
    for line, item in zip(lines[2::3], candidates, strict=True):
        line_number = Path(note).read_text().count("\n", 0, item["start"]) + 1
        assert line == f"  note.txt, line {line_number}, confidence {item['confidence']:.2f}"


def test_answer_lists_candidates_of_an_abstention_only_with_top_k(run_cli, get_tiny_model_directory, note):
    arguments = ("answer", "Who won?", note, "--model", get_tiny_model_directory("bert"), "--no-answer-threshold", 0)
    [line] = run_cli(*arguments).stdout.splitlines()
    assert line.startswith("No answer")
    lines = run_cli(*arguments, "--top-k", 2).stdout.splitlines()
    assert (lines[:2], lines[2][:3]) == ([line, "Unlikely candidates:"], "1. ")


def test_data_rows_have_candidates(run_cli, get_tiny_model_directory, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(build_rows(1)))
    arguments = (
        "answer",
        "--model",
        get_tiny_model_directory("bert"),
        "--data",
        "rows.json",
        "--top-k",
        2,
        "--max-answer-tokens",
        1,
    )
    assert [line.split()[0] for line in run_cli(*arguments).stdout.splitlines()] == ["[q0]", "1.", "2."]
    assert len(json.loads(run_cli(*arguments, "--json").stdout)["candidates"]) == 2


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("augment --data missing.json", "missing.json"),
        ("augment --data sample --template nope", "Unknown template nope"),
        ("augment --data sample --ratio 1.5", "--ratio must be between 0 and 1"),
        ("augment --data sample --ratio nan", "--ratio must be between 0 and 1"),
        ("augment --data sample --unanswerable 2", "--unanswerable must be between 0 and 1"),
        ("answer Who? --top-k 0", "--top-k must be between 1 and 100"),
        ("augment --data sample --ask both", "--ask must be one of"),
        ("pretrain --model bart", "no finished augment run"),
        ("pretrain --model nope --data sample", "No model nope"),
        ("pretrain --model bart --data sample --max-steps 0", "--max-steps must be at least 1"),
        ("pretrain --model bart --data sample --device abacus", "--device abacus"),
        ("finetune --model bart", "--data"),
        ("fewshot --data sample", "no finished pretrain run"),
        ("fewshot --model bart --data sample --shots 9999", "9999 shots need"),
        ("fewshot --model bart --data sample --shots 16,x", "comma-separated integers"),
        ("fewshot --model bart --data sample --seeds 1,1", "distinct integers"),
        ("answer --model bart", "either a question"),
        ("answer --model bart Who? missing.txt", "missing.txt"),
        ("evaluate --model bart --data sample --limit 0", "--limit must be at least 1"),
    ],
)
def test_invalid_input_gives_one_error_and_exit_code_2(run_cli, tmp_path, command, cause):
    result = run_cli(*command.split())
    assert (result.returncode, result.stdout, result.stderr.count("Error:")) == (2, "", 1)
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())


def test_offline_a_cached_model_loads_and_an_uncached_one_gives_one_error(tmp_path):
    qarr.Reader.load("t5-small")  # Fills the cache.
    (tmp_path / "note.txt").write_text("Ann won the race.")

    def run_answer(model):
        command = [sys.executable, "-m", "qarr", "answer", "--model", model, "--precision=fp32", "Who won?", "note.txt"]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    # The subprocesses run concurrently, because each spends most of its time importing torch and transformers.
    with socket.socket() as unlistening_socket, ThreadPoolExecutor() as executor:
        unlistening_socket.bind(("127.0.0.1", 0))
        environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{unlistening_socket.getsockname()[1]}"}
        cached, uncached = executor.map(run_answer, ["t5-small", "nobody/nothing"])
    assert (cached.stdout.splitlines()[0], cached.stderr) == ("Ann", "")
    assert (uncached.returncode, len(uncached.stderr.splitlines())) == (2, 1)
    assert "local directory" in uncached.stderr
