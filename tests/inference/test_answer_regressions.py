"""Regression tests for answers that were wrong, incomplete or meaningless."""

import json
import logging
import shutil
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny_models import build_rows

import qarr
from qarr.inference.attribution import score_occurrences
from qarr.inference.decoding import GreedyDecoder
from qarr.inference.grounding import ground_answer
from qarr.models.targets import TargetEncoder

load_reader = cache(qarr.Reader.load)
JAPANESE_QUESTION = "図書館はいつ開館しましたか？"
REFUND_QUESTION = "When are refunds granted?"


@pytest.mark.parametrize(
    ("file_name", "question", "expected"),
    [
        ("unk-dose.txt", "What is the dose for children?", "≤ 5 mg"),
        ("unk-dose.txt", "What is the dose for adults?", "≥ 5 mg"),
        ("unk-price.txt", "What is the price in Japan?", "¥500"),
        ("unk-price.txt", "What is the price in India?", "₹500"),
    ],
)
def test_unknown_symbol_comes_from_the_matching_sentence(fault_files, file_name, question, expected):
    assert load_reader("t5-small").answer(question, (fault_files / file_name).read_text()).answer == expected


@pytest.mark.parametrize(
    ("context", "question", "expected"),
    [
        ("The dose is ≥ 5 mg for adults and ≤ 5 mg for children.", "What is the dose for children?", "≤ 5 mg"),
        ("Adults take ≥ 5 mg, while children take ≤ 5 mg.", "What is the dose for kids?", "≤ 5 mg"),
    ],
)
def test_unknown_symbol_comes_from_the_matching_clause(context, question, expected):
    assert load_reader("t5-small").answer(question, context).answer == expected


@pytest.mark.parametrize(("country", "expected"), [("India", "₹500"), ("Japan", "¥500"), ("Korea", "₩500")])
def test_unknown_symbol_is_attributed_to_the_matching_list_item(country, expected):
    # The generated ids are fixed: after the first price, t5-small is about as likely to continue the list as to stop.
    reader, context = load_reader("t5-small"), "It costs ₹500 in India, ¥500 in Japan and ₩500 in Korea."
    encoder, target_encoder = reader.prompt_encoder, TargetEncoder(reader.prompt_encoder)
    prompt = encoder.build_prompt(f"What is the price in {country}?")
    [window] = encoder.split_windows(prompt, encoder.tokenize_passages([context])[context])
    scorer = partial(score_occurrences, GreedyDecoder(reader.model, target_encoder, reader.device_config))
    with torch.inference_mode(), reader.device_config.autocast():
        [span] = ground_answer(target_encoder, window, target_encoder.encode_answer("₹500"), scorer=scorer)
    assert span.text == expected


def test_repeated_answer_has_the_offset_of_its_own_sentence(fault_files):
    context = (fault_files / "repeated-answer.txt").read_text()
    assert load_reader("t5-small").answer("When did the bakery open?", context).spans == [qarr.Span("1998", 46, 50)]


def test_unknown_script_is_rejected(get_tiny_model_directory, fault_files, run_cli):
    result = run_cli(
        "answer", "--model", get_tiny_model_directory("t5"), JAPANESE_QUESTION, fault_files / "unknown-script.txt"
    )
    assert (result.returncode, result.stdout) == (2, "")
    assert "vocabulary lacks" in result.stderr


@pytest.mark.parametrize(
    ("question", "context"),
    [
        (JAPANESE_QUESTION, "The library opened in 1975."),
        ("When did it open?", "市立図書館は駅の北側にあり、1975年に開館した。"),
        ("When did it open?", "Городская библиотека была открыта в 1975 году рядом с вокзалом."),
    ],
)
def test_unknown_script_in_question_or_passage_is_rejected_only_if_the_vocabulary_lacks_it(
    get_tiny_model_directory, question, context
):
    with pytest.raises(qarr.QarrError, match="vocabulary lacks"):
        load_reader(get_tiny_model_directory("t5"), max_answer_tokens=3).answer(question, context)
    assert load_reader(get_tiny_model_directory("bart"), max_answer_tokens=6).answer(question, context).grounded


def test_unknown_script_does_not_hide_readable_text(fault_files, caplog):
    japanese, english = (fault_files / "unknown-script.txt").read_text(), "The treaty was signed in Bergen in 1911."
    reader, question = load_reader("t5-small"), "Where was the treaty signed?"
    assert reader.answer(question, {"library.txt": japanese, "treaty.txt": english}).document == "treaty.txt"
    assert "library.txt" in caplog.text
    assert reader.answer(question, japanese * 3 + english).answer == "Bergen"


def test_unknown_script_in_a_batch_gets_no_answer_and_a_warning(get_tiny_model_directory, caplog):
    data = build_rows(3)
    data[1]["question"] = JAPANESE_QUESTION
    predictions = load_reader(get_tiny_model_directory("t5"), max_answer_tokens=3).answer_all(data)
    assert [prediction.grounded for prediction in predictions] == [True, False, True]
    assert "vocabulary lacks" in caplog.text
    assert "q1" in caplog.text


def test_long_answer_is_copied_to_its_end(fault_files):
    prediction = load_reader("t5-small").answer(REFUND_QUESTION, (fault_files / "long-answer.txt").read_text())
    assert prediction.answer.rstrip(".").endswith("the witness has sworn an oath")
    assert not prediction.truncated


@pytest.mark.parametrize("max_answer_tokens", [10, 64])
def test_explicit_limit_truncates_and_the_cli_reports_it(fault_files, run_cli, max_answer_tokens):
    document = fault_files / "long-answer.txt"
    command = ("answer", "--model", "t5-small", "--max-answer-tokens", max_answer_tokens)
    lines = run_cli(*command, REFUND_QUESTION, document).stdout.splitlines()
    assert "oath" not in lines[0]
    assert "Truncated" in lines[-1]
    data = fault_files / "refunds.jsonl"
    data.write_text(json.dumps({"question": REFUND_QUESTION, "context": document.read_text()}))
    assert "truncated" in run_cli(*command, "--data", data).stdout


def test_answer_that_reaches_the_end_of_its_window_is_truncated(fault_files):
    context = (fault_files / "long-answer.txt").read_text()
    prediction = qarr.Reader.load("t5-small", max_length=48).answer(REFUND_QUESTION, context)
    assert "oath" not in prediction.answer
    assert prediction.truncated


def test_threads_get_the_serial_answers(get_tiny_model_directory):
    reader = load_reader(get_tiny_model_directory("bart"), max_answer_tokens=6)

    def answer_row(row):
        return reader.answer(row["question"], row["context"])

    with ThreadPoolExecutor(4) as pool:
        concurrent = list(pool.map(answer_row, build_rows(16)))
    assert concurrent == list(map(answer_row, build_rows(16)))


def test_decomposed_accent_stays_with_its_letter():
    name = unicodedata.normalize("NFD", "René")
    assert load_reader("t5-small").answer("Who won the race?", f"The race was won by {name} in 1990.").answer == name


@pytest.mark.parametrize("model_type", ["bart", "t5"])
def test_passage_of_punctuation_gives_no_answer(get_tiny_model_directory, model_type):
    assert load_reader(get_tiny_model_directory(model_type), max_answer_tokens=6).answer("Where?", ". , .").parts == ()


@pytest.mark.parametrize("precision", ["auto", "fp32"])
@pytest.mark.parametrize("weight", ["shared.weight", "encoder.block.0.layer.1.DenseReluDense.wi.weight"])
def test_non_finite_weights_are_an_error(get_tiny_model_directory, tmp_path, run_cli, weight, precision):
    weights_path = shutil.copytree(get_tiny_model_directory("t5"), tmp_path / "model") / "model.safetensors"
    weights = load_file(weights_path)
    save_file(weights | {weight: weights[weight] * float("nan")}, weights_path, {"format": "pt"})
    (tmp_path / "passage.txt").write_text("In Oslo.")
    result = run_cli("answer", "--model", weights_path.parent, "--precision", precision, "Where?", "passage.txt")
    assert (result.returncode, result.stdout) == (2, "")
    assert f"{weight} in model.safetensors is not finite" in result.stderr


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_non_finite_logits_are_an_error(get_tiny_model_directory, value):
    reader = qarr.Reader.load(get_tiny_model_directory("t5"), precision="fp32")
    reader.model.get_output_embeddings().register_forward_hook(lambda module, args, logits: logits * value)
    with pytest.raises(qarr.QarrError, match="NaN or infinite"):
        reader.answer("Where?", "In Oslo.")


def test_list_of_questions_names_answer_all(get_tiny_model_directory):
    with pytest.raises(qarr.QarrError, match=r"not list.*answer_all"):
        load_reader(get_tiny_model_directory("t5"), max_answer_tokens=3).answer(["q1", "q2"], "In Oslo.")


def test_mistyped_keyword_is_a_qarr_error(get_tiny_model_directory):
    with pytest.raises(qarr.QarrError, match="max_lenght"):
        qarr.Reader.load(get_tiny_model_directory("t5"), max_lenght=64)
    with pytest.raises(qarr.QarrError, match="min_confidense"):
        load_reader(get_tiny_model_directory("t5"), max_answer_tokens=3).answer(
            "Where?", "In Oslo.", min_confidense=0.5
        )


def test_answering_precision_is_logged_once_for_a_grid(get_tiny_model_directory, caplog):
    caplog.set_level(logging.INFO, "qarr")
    options = {"shots": [2], "seeds": [1, 2], "max_steps": 1, "max_answer_tokens": 2, "device": "cpu"}
    run = qarr.fewshot(get_tiny_model_directory("t5"), build_rows(4), test=build_rows(2, start_index=10), **options)
    assert caplog.text.count("Answering on") == (run.settings["answering_precision"] == "int8")
