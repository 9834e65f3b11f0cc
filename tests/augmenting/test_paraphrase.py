"""`augment --paraphrase`, and the generator in a model's history."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from datasets import load_from_disk
from tiny_models import build_rows

import qarr
from qarr import QarrError
from qarr.augmenting.paraphrasing import paraphraser
from qarr.evaluation.caveats import build_caveats
from qarr.evaluation.evaluator import EvaluationSet
from qarr.examples import Examples
from qarr.models.config import MODEL_CONFIG_FILE, read_model_config
from qarr.models.device import select_device
from qarr.models.history import TrainingStage
from qarr.models.paraphrasing import ParaphraseGenerator, SentenceEncoder
from qarr.runs.migrations import migrate_settings

FLAN_T5 = "google/flan-t5-small"


@pytest.fixture
def options(get_tiny_model_directory):
    models = {"paraphrase_generator": "t5", "paraphrase_encoder": "bare-bert"}
    paths = {key: str(get_tiny_model_directory(model_type)) for key, model_type in models.items()}
    return paths | {"paraphrase": 1, "paraphrase_similarity": -1, "ratio": 0, "device": "cpu"}


@pytest.fixture
def batch_seeds(monkeypatch):
    """Replaces the samples of the random generator with valid and invalid paraphrases, and records each seed."""
    seeds = []

    def sample_paraphrases(self, questions, sample_count, seed):
        seeds.append(seed)
        edits = [("Which", "What"), ("has", "owns"), ("has", "never has"), ("", "")] * (sample_count // 4)
        return [[question.replace(*edit) for edit in edits] for question in questions]

    monkeypatch.setattr(ParaphraseGenerator, "sample_paraphrases", sample_paraphrases)
    return seeds


@pytest.mark.usefixtures("batch_seeds")
def test_cli_writes_paraphrases_and_counts_dropped_samples(options, run_cli):
    rows = [*build_rows(2), build_rows(1, 2)[0] | {"question": "Which " + "old " * 100 + "town?"}]
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    arguments = [f"--{key.replace('_', '-')}={value}" for key, value in (options | {"paraphrase": 2}).items()]
    result = run_cli("augment", "--data", "rows.jsonl", "--out", "data", *arguments)
    assert "3 original, 4 paraphrase" in result.stdout
    assert "Skipped 4: paraphrase: negation changed" in result.stdout
    assert "Skipped 1: paraphrase: question over 400 characters" in result.stdout
    records = [(row["id"], row["source_id"]) for row in load_from_disk("data") if row["kind"] == "paraphrase"]
    assert records == [(f"{id}-paraphrase-{number}", id) for id in ("q0", "q1") for number in (1, 2)]
    source, _, _, *paraphrases = qarr.load_examples("data")[:5]
    assert {example.question for example in paraphrases} == {"What town has pier 0?", "Which town owns pier 0?"}
    assert {(example.context, example.answers) for example in paraphrases} == {(source.context, source.answers)}


def test_interrupted_run_resumes_after_its_last_complete_batch(options, batch_seeds, monkeypatch):
    monkeypatch.setattr(paraphraser, "_CPU_BATCH_SAMPLES", 8)
    expected_run = qarr.augment(build_rows(6), out="expected", **options)
    expected_content, expected_seeds = (expected_run.path / paraphraser.CANDIDATES_FILE).read_bytes(), batch_seeds[:]
    with monkeypatch.context() as patch:
        patch.setattr("qarr.commands.augment.write_dataset", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            qarr.augment(build_rows(6), out="data", **options)
    path = Path("data", paraphraser.CANDIDATES_FILE)
    path.write_bytes(b"".join(expected_content.splitlines(keepends=True)[:4])[:-1])  # Ends within the second batch.
    batch_seeds.clear()
    assert qarr.augment(build_rows(6), out="data", **options).result == expected_run.result
    assert (path.read_bytes(), batch_seeds) == (expected_content, expected_seeds[1:])
    assert len(set(expected_seeds)) == 3


@pytest.mark.parametrize("model_type", ["t5", "bart"])
def test_sampling_is_seeded_and_masks_the_first_token_of_odd_rows(model_type, get_tiny_model_directory):
    generator = ParaphraseGenerator(str(get_tiny_model_directory(model_type)), "{question}", select_device("cpu"))
    expected_ids, step_indices = generator._tokenizer("Who").input_ids, []

    def bias_logits(module, inputs, logits):
        """Generates "Who" where it is not masked, and then the end token."""
        logits[..., expected_ids[len(step_indices) % len(expected_ids)]] += 1000
        step_indices.append(len(step_indices))

    hook = generator._model.lm_head.register_forward_hook(bias_logits)
    rng_state = torch.get_rng_state()
    first, repeated, other = (generator.sample_paraphrases(["Who won?"], 8, seed)[0] for seed in (1, 1, 2))
    assert first == repeated != other
    assert [text == "Who" for text in first] == [True, False] * 4
    assert torch.equal(torch.get_rng_state(), rng_state)
    hook.remove()
    assert generator.sample_paraphrases(["Who won?"], 2, 1) == [["", ""]]  # The random model never ends a sample.


def test_similarity_ignores_padding(options):
    encoder = SentenceEncoder(options["paraphrase_encoder"], select_device("cpu", "fp32"))
    same, other, _ = encoder.compute_similarities("Who won?", ["Who won?", "Where is it?", "word " * 600])
    assert same == pytest.approx(1)
    assert other < 0.999
    assert encoder.compute_similarities("Who won?", ["Where is it?"]) == pytest.approx([other], abs=1e-5)


def test_generator_without_valid_samples_warns_and_is_not_recorded(options, caplog):
    run = qarr.augment(build_rows(1), **options)
    assert (run["rows"], run["skipped"]) == (1, {"paraphrase: not a complete question": 4})
    assert "generators" not in run.result
    assert "No paraphrase passed the filters" in caplog.text


def test_invalid_options_create_no_run(options):
    cases = [
        ({"paraphrase": -1}, "paraphrase must be between 0 and 16"),
        ({"paraphrase_similarity": 90}, "paraphrase_similarity must be between"),
        ({"paraphrase_prompt": "Rewrite:"}, "contains {question}"),
        ({"paraphrase_generator": "./missing"}, "No model ./missing"),
        ({"paraphrase_generator": options["paraphrase_encoder"]}, "generator must be a seq2seq model"),
        ({"paraphrase_encoder": options["paraphrase_generator"]}, "encoder must be an encoder-only model"),
        ({"limit": 0, "cloze": 1}, "needs labelled source questions"),
    ]
    for overrides, expected_message in cases:
        with pytest.raises(QarrError, match=expected_message):
            qarr.augment(build_rows(1), **options | overrides)
    assert not Path("runs").exists()


def test_default_adds_no_setting_and_does_not_import_torch():
    script = f"""
import sys, qarr
run = qarr.augment({build_rows(2)}, ratio=0, paraphrase_similarity=0.5, device="cpu")
print(*sorted(run.settings), "qarr.models.paraphrasing" in sys.modules, "torch" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout == "ask cloze data passages qarr ratio seed template False False\n"


def test_run_of_an_earlier_release_has_no_paraphrases():
    assert migrate_settings({}, {"paraphrase": 2}) == {"paraphrase": 0}


@pytest.mark.usefixtures("batch_seeds")
@pytest.mark.parametrize(("hub_id", "expected_prefix"), [(FLAN_T5, FLAN_T5), (None, "local-checkpoint-")])
def test_generator_is_recorded_through_augment_training_and_export(hub_id, expected_prefix, options, monkeypatch):
    monkeypatch.setattr(paraphraser, "identify_checkpoint", lambda directory: hub_id)
    data = qarr.augment(qarr.augment(build_rows(2), **options), ratio=0)
    model = qarr.pretrain(options["paraphrase_generator"], data, max_steps=1)
    [stage] = read_model_config(qarr.export(model, "exported") / MODEL_CONFIG_FILE).history
    assert [generator.startswith(expected_prefix) for generator in stage.generators] == [True]


@pytest.mark.parametrize(
    ("generator", "test_name", "expected_endings"),
    [
        (FLAN_T5, "squad", ["SQuAD, which this test set is from: these scores are not few-shot."]),
        ("google-t5/t5-base", "drop", ["SQuAD: scores on such data are not few-shot."]),
        ("facebook/bart-base", "squad", []),
    ],
)
def test_caveat_names_the_training_data_of_the_generator(generator, test_name, expected_endings):
    history = [TrainingStage("pretrain", "data", 1, [], [], generators=(generator,))] * 2
    test_set = EvaluationSet(Examples(name=test_name), 0, None, False)
    prefix = f"{generator}, which paraphrased training questions, was trained on "
    assert build_caveats(None, test_set, [{}], history) == [prefix + ending for ending in expected_endings]


@pytest.mark.usefixtures("batch_seeds")
def test_scores_and_the_exported_card_have_the_generator_caveat(options, monkeypatch):
    monkeypatch.setattr(paraphraser, "identify_checkpoint", lambda directory: FLAN_T5)
    model = qarr.pretrain(options["paraphrase_generator"], qarr.augment(build_rows(2), **options), max_steps=1)
    exported, test_rows = qarr.export(model, "exported"), build_rows(2, 10)
    assert f"paraphrases by {FLAN_T5}, which was trained on SQuAD" in (exported / "README.md").read_text()
    grid = qarr.fewshot(model, build_rows(2, 20), test=test_rows, shots=[2], seeds=[1], max_steps=1, zero_shot=False)
    for run in (qarr.evaluate(exported, test_rows), grid):
        assert any(caveat.startswith(f"{FLAN_T5}, which paraphrased") for caveat in run["caveats"])
