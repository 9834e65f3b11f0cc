"""The model card that every saved model has."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import ModelCard, constants
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from tiny_models import build_rows

import qarr
from qarr.models.card import CardScore, write_model_card
from qarr.models.config import QarrModelConfig, read_model_config
from qarr.models.history import TrainingStage
from qarr.runs.directory import RunDirectory
from qarr.templates import load_template

CONFIG = QarrModelConfig("google-t5/t5-small", load_template("predefined"), "fill", 512)


def build_card(directory, scores=(), **changes):
    write_model_card(replace(CONFIG, **changes), directory, scores)
    return ModelCard.load(directory / "README.md")


def test_a_card_has_names_and_counts_but_no_text_or_path(get_tiny_model_directory, tmp_path):
    rows, base = build_rows(6), get_tiny_model_directory("roberta")
    (tmp_path / "labels.json").write_text(json.dumps(rows))
    run = qarr.finetune(base, tmp_path / "labels.json", max_steps=2)
    card = ModelCard.load(run.path / "README.md")
    assert (card.data.pipeline_tag, card.data.base_model, card.data.license) == ("question-answering", None, None)
    assert "| finetune | labels.json | 6 | 2 |" in card.text
    private_texts = [text for item in qarr.load_examples(rows) for text in (item.question, item.context)]
    assert not [text for text in (*private_texts, tmp_path.name, Path(base).parent.name) if text in str(card)]


@pytest.mark.parametrize(
    ("base", "expected_base", "expected_license"),
    [
        ("deepset/roberta-base-squad2", "deepset/roberta-base-squad2", "cc-by-4.0"),
        ("google/flan-t5-base", "google/flan-t5-base", "apache-2.0"),
        ("acme/cached-bert", "acme/cached-bert", None),
        ("alice/existing-directory", None, None),
        ("alice/deleted-directory", None, None),
        ("/home/alice/bert", None, None),
        ("C:\\Users\\alice\\bert", None, None),
    ],
)
def test_only_a_hub_id_is_named_as_the_base(base, expected_base, expected_license, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    Path("alice/existing-directory").mkdir(parents=True)
    for name in ("snapshots/main/config.json", "refs/main"):
        (path := Path("models--acme--cached-bert", name)).parent.mkdir(parents=True)
        path.write_text("main")
    card = build_card(tmp_path, base=base, history=(TrainingStage("finetune", "/home/alice/a.csv", 1, [], []),))
    assert (card.data.base_model, card.data.license) == (expected_base, expected_license)
    assert "alice" not in str(card)


def test_a_card_lists_scores_and_the_caveats_that_apply(tmp_path):
    scores = [CardScore("F1", 81.26, (74.0, 88.5), "4-fold cross-validation"), CardScore("Exact match", 70)]
    text = build_card(tmp_path, scores).text
    assert "| F1 | 81.3 | 74.0 to 88.5 (95%) | 4-fold cross-validation |\n| Exact match | 70.0 | - |" in text
    assert "trained on SQuAD" in text
    assert "even if the text has none" in text
    text = build_card(tmp_path, base="facebook/bart-base", abstains=True).text
    assert "No score is recorded" in text
    assert "SQuAD" not in text
    assert "even if the text has none" not in text


def test_a_name_stays_literal_text_in_its_table_cell(tmp_path):
    parser = MarkdownIt().enable(["table", "strikethrough"])

    @given(st.text("a|*_`<>[]()!&;#{}%~\\", min_size=1))
    def check_name(name):
        tokens = parser.parse(build_card(tmp_path, [CardScore(name, 12.3)]).text)
        cells = [[(child.type, child.content) for child in token.children] for token in tokens if token.children]
        assert cells[cells.index([("text", "12.3")]) - 1] == [("text", name)]

    check_name()


def test_a_0_5_0_model_has_its_stages_in_a_card(tmp_path):
    config = read_model_config(Path(__file__).parents[1] / "stored/0.5.0/head-lora/qarr-model.json")
    write_model_card(config, tmp_path)
    assert "| finetune | labels.csv | 20 |" in Path("README.md").read_text()


def test_an_edited_card_survives_resuming_and_changes_no_run(get_tiny_model_directory, monkeypatch):
    def train_model(base, out):
        return qarr.finetune(base, build_rows(2), max_steps=1, out=out)

    def interrupt_run(*_):
        raise KeyboardInterrupt

    base, card_path = get_tiny_model_directory("roberta"), Path("first/README.md")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunDirectory, "save_result", interrupt_run)
        train_model(base, "first")
    edited_card = card_path.read_text().replace("# Extractive", "# Lease")
    card_path.write_text(edited_card)
    first = train_model(base, "first")
    assert card_path.read_text() == edited_card

    second = train_model(first, "second")
    card_path.write_bytes(b"\xff no front matter, no final newline")
    assert train_model(base, "first").result == first.result
    assert train_model(first, "second").result == second.result
    card_path.unlink()
    assert train_model(base, "first").result == first.result
