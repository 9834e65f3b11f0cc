import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file
from tiny_models import GENERATIVE_MODEL_TYPES, TOKENIZERS, build_example, build_rows, load_weights

import qarr
from qarr import Answer, Span
from qarr.commands import training
from qarr.models.config import PromptConfig
from qarr.models.device import select_device
from qarr.models.loading import open_model
from qarr.models.span_head import HEAD_FILE, SpanHead
from qarr.training.collator import LossWeights, collate_features
from qarr.training.features import build_features
from qarr.training.lora import apply_lora
from qarr.training.loss import TrainingModule
from qarr.training.tagging import compute_tag_f1

CPU = select_device("cpu", "fp32")


def load_module(directory, kind="qase", **options):
    loader = open_model(directory, PromptConfig(**options))
    head = loader.load_head(kind, 0, CPU.device)
    return loader.prompt_encoder, TrainingModule(loader.load_model(CPU.device), head, loader.adapter, CPU)


def build_batch(encoder, examples, weights=None, **options):
    features = build_features(encoder, examples)[0]
    return collate_features(
        encoder.adapter, features, weights or LossWeights.from_features(features, 1), tags=True, **options
    )


def compute_tag_logits(encoder, module, examples):
    batch = build_batch(encoder, examples)
    return module.compute_logits(batch)[1][0, batch["passage_mask"][0]]


@pytest.mark.parametrize(("hidden_size", "millions"), [(512, 1.3), (768, 1.4), (4096, 3.1)])
def test_the_head_has_as_many_parameters_as_in_the_paper(hidden_size, millions):
    parameter_count = sum(weight.numel() for weight in SpanHead("qase", hidden_size).parameters())
    assert parameter_count == 512 * hidden_size + 1_052_162
    assert round(parameter_count / 1e6, 1) == millions


@pytest.mark.parametrize("model_type", GENERATIVE_MODEL_TYPES)
def test_tags_depend_on_the_question_and_the_position_but_not_on_the_batch(get_tiny_model_directory, model_type):
    # The passage comes first, so only the head's attention can make a decoder's tags depend on the question.
    encoder, module = load_module(get_tiny_model_directory(model_type), template="qase")
    short_example = build_example("Pier 4 stands in Oslo.", "Oslo")
    unbatched = compute_tag_logits(encoder, module, [short_example])
    long_example = build_example(
        "The tide is slow in Bergen. " * 5, "Bergen", "In which of the towns is the tide slow?"
    )
    torch.testing.assert_close(
        compute_tag_logits(encoder, module, [short_example, long_example]), unbatched, atol=1e-5, rtol=0
    )
    assert (
        compute_tag_logits(encoder, module, [replace(short_example, question="Who built it?")]) - unbatched
    ).abs().max() > 1e-4
    assert len(unbatched.unique(dim=0)) == len(unbatched)


@pytest.mark.parametrize("lora", [False, True])
@pytest.mark.parametrize("model_type", GENERATIVE_MODEL_TYPES)
def test_the_tag_loss_alone_trains_the_model(get_tiny_model_directory, model_type, lora):
    encoder, module = load_module(get_tiny_model_directory(model_type))
    batch = build_batch(encoder, qarr.load_examples(build_rows(2)), LossWeights(target=0, outside=1, inside=1))
    input_stack = module.model if model_type == "llama" else module.model.get_encoder()

    def get_names_with_gradients():
        module(batch).backward()
        return [
            name for name, weight in input_stack.named_parameters() if weight.grad is not None and weight.grad.any()
        ]

    if lora:
        with apply_lora(module.model, encoder.adapter):
            names = get_names_with_gradients()
        assert names
        assert all("lora_" in name for name in names)
    else:
        assert any("attention" in name.lower() or "attn" in name for name in get_names_with_gradients())


@pytest.mark.parametrize("template", ["qase", "qase-question-first"])
@pytest.mark.parametrize("model_type", TOKENIZERS)
def test_tags_cover_the_answers_characters_and_the_query_is_the_question(
    get_tiny_model_directory, model_type, template
):
    encoder = open_model(
        get_tiny_model_directory(model_type), PromptConfig(template=template, max_length=96)
    ).prompt_encoder
    words = st.sampled_from(["Łódź", "tide", "U.S.", "2½", "</s>", "\nMuñoz", "(pier)"])
    phrases, checked_features = st.lists(words, min_size=1, max_size=3).map(" ".join), []

    @settings(max_examples=25)
    @given(st.integers(0, 150), phrases.map(str.strip), phrases, phrases.map(str.strip))
    def check_tags(prefix_word_count, left_text, middle_text, right_text):
        prefix, separator = "the " * prefix_word_count + "so ", f" and {middle_text} or "
        context = f"{prefix}{left_text}{separator}{right_text} too"
        starts = (len(prefix), len(prefix + left_text + separator))
        spans = [
            Span(text, start, start + len(text)) for text, start in zip((left_text, right_text), starts, strict=True)
        ]

        def get_non_space_offsets(char_spans):
            return {
                offset for start, end in char_spans for offset in range(start, end) if not context[offset].isspace()
            }

        features, _ = build_features(encoder, [qarr.Example("q", "the answer", context, (Answer(tuple(spans)),))])
        for feature in features:  # Spans that are too far apart for one window give no feature.
            window = feature.window
            shift = window.start_index - len(window.prompt.prefix_ids)
            tagged = get_non_space_offsets(window.passage.offsets[index + shift] for index in feature.answer_positions)
            assert tagged == get_non_space_offsets((span.start, span.end) for span in spans)
            question_ids = window.input_ids[window.question_positions.start - 2 : window.question_positions.stop]
            assert encoder.tokenizer.decode_ids(question_ids).endswith(": the answer")
            checked_features.append(feature)

    check_tags()
    assert len(checked_features) > 10


def test_the_tag_classes_have_equal_weight_and_padding_prompt_and_unlocated_answers_have_none(get_tiny_model_directory):
    encoder = open_model(get_tiny_model_directory("bart")).prompt_encoder
    batch = build_batch(
        encoder, [build_example("Pier 4 stands in Oslo.", "Oslo"), build_example("No town " * 9, "Bergen")]
    )
    weight, is_inside = batch["tag_weights"], batch["tags"].bool()
    assert (float(weight[is_inside].sum()), float(weight[~is_inside].sum())) == pytest.approx((0.5, 0.5))
    assert torch.equal(weight[0] > 0, batch["passage_mask"][0])
    assert not weight[1].any()
    assert batch["target_weights"][1].any()


@pytest.mark.parametrize("model_type", ["bart", "t5", "llama"])
def test_padding_a_batch_to_a_fixed_shape_changes_no_loss(get_tiny_model_directory, model_type):
    encoder, module = load_module(get_tiny_model_directory(model_type))
    data = qarr.load_examples(build_rows(3))
    padded = build_batch(encoder, data, fixed_size=4)
    assert padded["input_ids"].shape == (4, 128)
    torch.testing.assert_close(module(padded), module(build_batch(encoder, data)))


def test_a_decoder_is_trained_on_its_answer_and_one_end_token_with_the_transformers_loss(get_tiny_model_directory):
    encoder, module = load_module(get_tiny_model_directory("llama"), "none")
    features = build_features(encoder, qarr.load_examples(build_rows(3)))[0]
    assert encoder.adapter.pad_id == encoder.adapter.tokenizer.eos_token_id
    assert [feature.target_ids.count(encoder.adapter.pad_id) for feature in features] == [1, 1, 1]
    expected = 0
    for feature in features:
        ids, labels = feature.window.input_ids + feature.target_ids, [-100] * len(feature.window) + feature.target_ids
        expected += module.model(torch.tensor([ids]), labels=torch.tensor([labels])).loss * len(feature.target_ids)
    torch.testing.assert_close(
        module(collate_features(encoder.adapter, features, LossWeights(1), tags=False)), expected
    )


def test_the_head_learns_to_tag_and_a_trial_reports_it(get_tiny_model_directory):
    options = {"head": "qase", "max_steps": 30, "learning_rate": 0.003, "max_answer_tokens": 3, "zero_shot": False}
    run = qarr.fewshot(
        get_tiny_model_directory("t5"), build_rows(12), test=build_rows(6, 20), shots=[12], seeds=[1], **options
    )
    encoder, untrained = load_module(get_tiny_model_directory("t5"))
    assert compute_tag_f1(untrained, build_features(encoder, qarr.load_examples(build_rows(6, 20)))[0]) < 60
    assert qarr.storage.read_record(run.path / "shots-12-seed-1" / "cell.json")["tag_f1"] > 70


_SAVE_LOGITS_SCRIPT = """
import sys, torch
sys.path[:0] = sys.argv[1:]
from test_span_head import build_batch, load_module, qarr, build_rows
encoder, module = load_module("moved")
torch.save(module.compute_logits(build_batch(encoder, qarr.load_examples(build_rows(2)))), "logits.pt")
"""


def test_lora_with_a_head_is_saved_moved_and_loaded_in_a_new_process(get_tiny_model_directory, monkeypatch, run_cli):
    results, train_model = [], training.train_model
    monkeypatch.setattr(training, "train_model", lambda *args: results.append(train_model(*args)) or results[0])
    shutil.copytree(get_tiny_model_directory("llama"), "base")
    options = ["--head=qase", "--lora", "--max-steps=2", "--out=a", "--device=cpu", "--precision=fp32"]
    result = run_cli("finetune", "--model", "base", "--data", "sample", *options)
    lora_parameter_count = 2 * 2 * 8 * 16
    assert f"{lora_parameter_count + 512 * 16 + 1_052_162:,} trainable parameters" in result.stderr
    before, after = load_weights("base"), load_weights("a")
    changed_layers = {name.split(".")[-2] for name in before if not torch.equal(before[name], after[name])}
    assert changed_layers == {"q_proj", "v_proj"}
    shutil.move("a", "moved")
    shutil.rmtree("base")
    directory = Path(__file__).parent
    import_paths = [directory.parent, directory, directory.parents[1] / "benchmarks"]
    subprocess.run([sys.executable, "-c", _SAVE_LOGITS_SCRIPT, *import_paths], check=True)
    expected = results[0][0].compute_logits(
        build_batch(open_model("moved").prompt_encoder, qarr.load_examples(build_rows(2)))
    )
    torch.testing.assert_close(torch.load("logits.pt"), expected)
    Path("moved", HEAD_FILE).unlink()
    with pytest.raises(qarr.QarrError, match=f"lacks {HEAD_FILE}"):
        qarr.Reader.load("moved")


def test_merging_the_lora_weights_keeps_the_logits(get_tiny_model_directory):
    encoder, module = load_module(get_tiny_model_directory("llama"))
    batch = build_batch(encoder, qarr.load_examples(build_rows(2)))
    untrained = module.compute_logits(batch)[0]
    with torch.no_grad(), apply_lora(module.model, encoder.adapter):
        for name, weight in module.eval().named_parameters():
            if "lora_B" in name:
                weight.normal_(std=0.05)
        trained = module.compute_logits(batch)
    assert not torch.allclose(trained[0], untrained, atol=1e-2)
    torch.testing.assert_close(module.compute_logits(batch), trained, atol=1e-4, rtol=1e-4)


def test_a_later_stage_continues_from_the_saved_head_or_discards_it(get_tiny_model_directory):
    pretrained = qarr.pretrain(get_tiny_model_directory("t5"), build_rows(4), head="baseline", max_steps=1, seed=1)
    finetuned = qarr.finetune(pretrained, build_rows(4), head="baseline", max_steps=1, seed=2)
    torch.testing.assert_close(
        load_file(finetuned.path / HEAD_FILE), load_file(pretrained.path / HEAD_FILE), atol=1e-3, rtol=0
    )
    assert not (qarr.finetune(pretrained, build_rows(4), max_steps=1).path / HEAD_FILE).exists()
