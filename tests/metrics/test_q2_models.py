"""Q²'s models: tiny random ones for loading and batching, and mock outputs for the merging of windows."""

import sys
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
import spacy
import torch
from transformers import AutoModelForQuestionAnswering, AutoModelForSequenceClassification, AutoTokenizer, BartConfig

import qarr
from qarr.metrics.q2 import Q2Models, score_pairs
from qarr.metrics.q2.answerer import Answerer
from qarr.metrics.q2.generator import QuestionGenerator
from qarr.metrics.q2.nli import NliClassifier
from qarr.metrics.q2.parsing import Parser
from qarr.models.device import DeviceConfig, select_device

CPU = select_device("cpu", "fp32")
LABELS = ("NEUTRAL", "ENTAILMENT", "CONTRADICTION")
FILLER = " The tide is slow there." * 120  # Nearly three times the tiny models' maximum length.
needs_parser = pytest.mark.skipif(not find_spec("en_core_web_sm"), reason="needs spaCy's en_core_web_sm")


@pytest.fixture(scope="module")
def model_directories(get_tiny_model_directory, tmp_path_factory):
    config = BartConfig.from_pretrained(get_tiny_model_directory("bart"), id2label=dict(enumerate(LABELS)))
    tokenizer = AutoTokenizer.from_pretrained(get_tiny_model_directory("bart"))
    directories = {"generator": get_tiny_model_directory("t5")}
    for component, auto_class in (
        ("answerer", AutoModelForQuestionAnswering),
        ("nli", AutoModelForSequenceClassification),
    ):
        torch.manual_seed(0)
        directories[component] = tmp_path_factory.mktemp(component)
        auto_class.from_config(BartConfig(**config.to_dict())).save_pretrained(directories[component])
        tokenizer.save_pretrained(directories[component])
    return directories


@pytest.fixture(scope="module")
def generator(model_directories):
    component = QuestionGenerator(model_directories["generator"], "answer: {answer}  context: {response}", CPU)
    component.model.generation_config.max_new_tokens = 4
    return component


def get_token_id(component, word):
    (id,) = component.tokenizer(f" {word}", add_special_tokens=False)["input_ids"]
    return id


def test_results_do_not_depend_on_the_batch(model_directories, generator):
    pairs = [("Where?", "In Oslo."), ("Who was it?", f"Ada.{FILLER[:200]}"), ("Why?", "A </s> tag, and rain.")]
    for component in (
        generator,
        Answerer(model_directories["answerer"], CPU),
        NliClassifier(model_directories["nli"], CPU),
    ):
        assert component(pairs) == [component([pair])[0] for pair in pairs]
    assert [len(questions) for questions in generator(pairs)] == [5, 5, 5]


def test_generator_prompt_contains_the_candidate_of_a_long_response(generator):
    text = generator._build_prompt("Port Ellen", f"{FILLER} It is in Port Ellen.{FILLER}")
    assert "It is in Port Ellen." in text
    assert generator.count_tokens(text) < 512


@pytest.mark.parametrize("size", [1, 2, 7, 49, 50, 51])
def test_windows_cover_the_text(generator, size):
    words = ["the", "of", "and", "to", "in"] * 10
    windows = [window.split() for window in generator.split_windows(" ".join(words), size)]
    overlap = size // 4
    assert max(map(len, windows)) <= size
    assert windows[0] + [word for window in windows[1:] for word in window[overlap:]] == words


def test_answerer_covers_a_long_text_and_can_abstain(model_directories):
    answerer = Answerer(model_directories["answerer"], CPU)
    adapter = answerer.reader.prompt_encoder.adapter

    def predict_logits(input_ids, **_):
        def build_logits(word):
            logits = 5.0 * (input_ids == get_token_id(adapter, word))
            logits[:, 0] = torch.where(logits.any(1), 1.0, 9.0)
            return logits

        return SimpleNamespace(start_logits=build_logits("Port"), end_logits=build_logits("Ellen"))

    answerer.reader.model.forward = predict_logits
    texts = [f"{FILLER} See Port Ellen.", f"See Port Ellen.{FILLER}", FILLER, "Rain."]
    assert answerer([("Where?", text) for text in texts]) == ["Port Ellen", "Port Ellen", "", ""]
    assert answerer([("Is it Port Ellen?", "Rain.")]) == [""]
    long_answer = f"Port{FILLER[:800]} Ellen"
    assert answerer([("Where?", f"See {long_answer}."), (FILLER, "See Port Ellen.")]) == [long_answer, "Port Ellen"]


def test_answerer_gives_no_answer_for_an_empty_or_unreadable_text(get_tiny_model_directory):
    answerer = Answerer(get_tiny_model_directory("bert"), CPU)
    assert answerer([("Where?", ""), ("", " \n"), ("Where?", "ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ " * 5)]) == ["", "", ""]
    assert answerer([]) == []


def test_answerer_is_not_quantized(get_tiny_model_directory):
    device_config = DeviceConfig(CPU.device, "fp32", int8=True)
    assert Answerer(get_tiny_model_directory("roberta"), device_config).reader.device_config.precision == "fp32"


@pytest.mark.parametrize(
    ("premise", "hypothesis", "label"),
    [
        (f"{FILLER} yes", "So.", "entailment"),
        (f"Oh no{FILLER} yes", "So.", "entailment"),
        (f"{FILLER} no", "So.", "contradiction"),
        (FILLER, "So.", "neutral"),
        ("So.", f"Oh yes{FILLER}", "neutral"),
        ("So.", f"Oh yes{FILLER} no", "contradiction"),
    ],
    ids=range(6),
)
def test_nli_reads_all_of_both_texts(classifier, premise, hypothesis, label):
    assert classifier([(premise, hypothesis)]) == [label]


@pytest.fixture(scope="module")
def classifier(model_directories):
    component = NliClassifier(model_directories["nli"], CPU)

    def classify_by_keyword(input_ids, **_):
        keyword_flags = [(input_ids == get_token_id(component, word)).any(1).float() for word in ("yes", "no")]
        return SimpleNamespace(logits=torch.stack([torch.full_like(keyword_flags[0], 0.5), *keyword_flags], 1))

    component.model = classify_by_keyword
    return component


def test_model_for_another_task_is_rejected(model_directories, get_tiny_model_directory, tmp_path):
    for model_type in ("bart", "bare-roberta"):
        with pytest.raises(qarr.QarrError, match=r"--q2-answerer: .* was not trained for this task"):
            Answerer(get_tiny_model_directory(model_type), CPU)
    sentiment_model = AutoModelForSequenceClassification.from_pretrained(
        model_directories["nli"], id2label={0: "sad", 1: "calm", 2: "glad"}
    )
    sentiment_model.save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(model_directories["nli"]).save_pretrained(tmp_path)
    with pytest.raises(qarr.QarrError, match="has the labels sad, calm, glad"):
        NliClassifier(tmp_path, CPU)


def test_a_missing_parser_is_reported_with_its_install_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "en_core_web_sm", None)
    with pytest.raises(qarr.QarrError, match="python -m spacy download en_core_web_sm"):
        score_pairs([("a", "b")])
    spacy.blank("en").to_disk(tmp_path / "blank")
    with pytest.raises(qarr.QarrError, match="has no parser"):
        Parser(str(tmp_path / "blank"))


@needs_parser
def test_candidates_and_personal_questions():
    parser = Parser("en_core_web_sm")
    assert parser.extract_candidates(["I saw the old bridge in Oslo in 1911."]) == [["Oslo", "1911", "the old bridge"]]
    questions = ["What do you like?", "Where is my dog?", "Who won the war?", "Who fought in World War I?"]
    assert [parser.is_personal_question(question) for question in questions] == [True, True, False, False]


@needs_parser
def test_score_pairs_runs_end_to_end(model_directories):
    scores = score_pairs(
        [("Oslo.", "Ada built the pier in Oslo."), ("", "Rain.")], Q2Models(**model_directories), device="cpu"
    )
    assert scores.per_question["0"]["q2_nli"] in (0, 50, 100)
    assert (scores.per_question["1"]["q2_nli"], scores.count) == (0, 2)
    assert f"|answerer:{model_directories['answerer']}|" in scores.signature
