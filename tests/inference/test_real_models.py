"""Behaviour that requires the trained weights of a published checkpoint."""

import io
import json
import re
from functools import cache
from pathlib import Path

import pytest

import qarr

load_reader = cache(qarr.Reader.load)
TREATY = "The treaty was signed in Bergen in 1911."


@pytest.mark.parametrize("model", ["t5-small", "flan-t5-small"])
@pytest.mark.parametrize(
    ("question", "context", "answer"),
    [
        ("In which city was Marta born?", "Marta was born in Łódź in 1950 and later moved to Paris.", "Łódź"),
        ("Who scored the winning goal?", "The winning goal was scored by Muñoz in the last minute.", "Muñoz"),
        ("How long is the trail?", "The trail is 2½ miles long and ends at the lake.", "2½ miles"),
    ],
)
def test_characters_outside_the_vocabulary_are_preserved(model, question, context, answer):
    start = context.index(answer)
    assert load_reader(model).answer(question, context).spans == [qarr.Span(answer, start, start + len(answer))]


def test_an_answer_after_900_filler_words_is_found():
    text = "The tide comes in and the gulls cry out. " * 100 + TREATY
    (span,) = load_reader("t5-small").answer("Where was the treaty signed?", text).spans
    assert (span.text, span.start) == ("Bergen", text.index("Bergen"))


def test_confidence_below_min_confidence_gives_an_abstention():
    prediction = load_reader("t5-small").answer("Who is the mayor?", TREATY, min_confidence=0.99)
    assert (prediction.answer, prediction.spans) == ("", [])
    assert 0 < prediction.confidence < 0.99


def test_barts_beams_and_ngram_ban_do_not_apply():
    banks = "Bank of the North and Bank of the South"
    model = qarr.finetune(
        "bart", [{"question": "Who?", "context": f"{banks} sued.", "answer": banks}], max_steps=3, learning_rate=5e-5
    )
    assert qarr.Reader.load(model).answer("Who?", f"{banks} sued.").generated.startswith(banks)
    assert "no_repeat" not in (model.path / "generation_config.json").read_text()


def test_the_cli_prints_the_sentence_and_document_of_an_answer(run_cli, tmp_path, monkeypatch):
    (tmp_path / "gulls.txt").write_text("Gulls nest on the north cliff in May.")
    (tmp_path / "treaty.md").write_text(f"# Notes\n\nIt rained. {TREATY[:-1]} [bold]\x1b[31m.\nIt was kept.")
    command = ("answer", "--model", "t5-small", "Where was the treaty signed?")
    lines = run_cli(*command, "gulls.txt", "treaty.md").stdout.splitlines()
    assert lines[:2] == ["Bergen", f"  {TREATY[:-1]} [bold]\ufffd[31m."]
    assert lines[2].startswith("  treaty.md, line 3, confidence")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TREATY.encode())))
    assert json.loads(run_cli(*command, "--json").stdout)["spans"] == [{"text": "Bergen", "start": 25, "end": 31}]


def test_the_readme_example_trains_on_a_csv_and_answers(tmp_path, capsys):
    code = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "README.md").read_text(), re.DOTALL)[1]
    assert len(code.splitlines()) <= 5
    rows = [f"Who won race {index}?,Ann won race {index}.,Ann\n" for index in range(8)]
    (tmp_path / "labels.csv").write_text("question,context,answer\n" + "".join(rows))
    exec(code, {})
    assert capsys.readouterr().out.startswith("Łódź")
