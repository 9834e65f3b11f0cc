"""The Q² algorithm, with mock models."""

import json
import re
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

import qarr
from qarr.commands.score import score
from qarr.metrics import q2
from qarr.metrics.q2.algorithm import Q2Components, normalize_answer, score_responses


def build_mock_components(candidates, questions, answers, labels=None):
    """Return components that look up their outputs (KeyError for an unexpected input), and their recorded batches."""
    calls = defaultdict(list)

    def build_model(name, outputs):
        def run_model(inputs):
            calls[name].append(list(inputs))
            return [outputs[key] for key in inputs]

        return run_model

    tables = {
        "extract_candidates": candidates,
        "generate_questions": questions,
        "answer_questions": answers,
        "classify_entailment": labels or {},
    }
    models = {name: build_model(name, outputs) for name, outputs in tables.items()}
    return Q2Components(is_personal_question=lambda question: "you" in question, **models), calls


@pytest.mark.parametrize(
    ("answer", "label", "expected_f1", "expected_nli"),
    [
        ("in the Port Ellen.", None, 1, 1),
        ("", None, 0, 0),
        ("Ellen", "entailment", 2 / 3, 1),
        ("Ellen", "neutral", 2 / 3, 2 / 3),
        ("Ellen", "contradiction", 2 / 3, 0),
        ("Islay", "entailment", 0, 1),
    ],
)
def test_the_knowledges_answer_is_compared_by_tokens_and_then_by_nli(answer, label, expected_f1, expected_nli):
    components, _ = build_mock_components(
        {"R": ["Port Ellen"]},
        {("Port Ellen", "R"): ["Where?"]},
        {("Where?", "R"): "our port Ellen", ("Where?", "K"): answer},
        {(f"Where? {answer}.", "Where? Port Ellen."): label} if label else {},
    )
    (result,) = score_responses([("R", "K")], components)
    assert (result.f1, result.nli) == pytest.approx((expected_f1, expected_nli))


@pytest.mark.parametrize("candidates", [[], ["Oslo"]])
@pytest.mark.parametrize(("label", "expected"), [("entailment", 1), ("neutral", 0.5), ("contradiction", 0)])
def test_without_a_valid_question_nli_classifies_the_whole_response(candidates, label, expected):
    components, _ = build_mock_components(
        {"R": candidates}, {("Oslo", "R"): ["Why?"]}, {("Why?", "R"): "rain"}, {("K", "R"): label}
    )
    (result,) = score_responses([("R", "K")], components)
    assert (result.f1, result.nli, result.questions) == (expected, expected, ())


def test_questions_are_validated_lazily_and_inputs_are_deduplicated():
    components, calls = build_mock_components(
        {"R": ["Oslo", "Ada"]},
        {("Oslo", "R"): ["Do you?", "", "Who?", "Who?", "Where?", "Never?"], ("Ada", "R"): ["Who?", "Never?"]},
        {
            **{("Who?", text): "Ada" for text in ("R", "K", "L")},
            **{("Where?", "R"): "Oslo", ("Where?", "K"): "Oslo", ("Where?", "L"): ""},
        },
    )
    results = score_responses([("R", "K"), ("R", "L"), (" ", "K"), ("R", "K")], components)
    assert [result.nli for result in results] == [1, 0.5, 0, 1]
    assert [item.question for item in results[0].questions] == ["Where?", "Who?"]
    assert calls["generate_questions"] == [[("Oslo", "R"), ("Ada", "R")]]
    assert calls["answer_questions"][:2] == [[("Who?", "R")], [("Where?", "R")]]
    assert [len(batch) for batch in calls["answer_questions"]] == [1, 1, 4]


def test_normalization_removes_whole_words_only():
    assert normalize_answer("In our inn, the Hour!") == "inn hour"


# A response's candidates are its capitalised words, and a text answers a question about a word if it contains the word.
SUBSTRING_COMPONENTS = Q2Components(
    extract_candidates=lambda responses: [list(dict.fromkeys(re.findall(r"\b[A-Z]\w+", text))) for text in responses],
    is_personal_question=lambda question: False,
    generate_questions=lambda pairs: [[candidate] for candidate, _ in pairs],
    answer_questions=lambda pairs: [question * (question in text) for question, text in pairs],
    classify_entailment=lambda pairs: ["neutral"] * len(pairs),
)
TEXTS = st.lists(st.sampled_from(["Ada", "Oslo", "Bergen", "rain"]), max_size=3).map(" ".join)


@given(st.lists(st.tuples(TEXTS, TEXTS), max_size=6))
def test_result_is_independent_of_the_other_pairs(pairs):
    assert score_responses(pairs, SUBSTRING_COMPONENTS) == [
        score_responses([pair], SUBSTRING_COMPONENTS)[0] for pair in pairs
    ]


@pytest.fixture
def mock_components(monkeypatch):
    monkeypatch.setattr(q2, "load_components", lambda *_: (SUBSTRING_COMPONENTS, "fp32"))


def test_scores_are_averaged_by_response_and_then_overall(mock_components):
    scores = q2.score_pairs([("Ada Oslo Bergen Bodo", "Ada"), ("Ada", "Ada \ud800"), ("rain", "Ada")])
    assert [row["q2_f1"] for row in scores.per_question.values()] == [25, 100, 50]
    assert (scores["q2_nli"], scores["without_questions"]) == (pytest.approx(175 / 3), 1)
    assert "|generator:mrm8488/t5-base-finetuned-question-generation-ap|" in scores.signature


@pytest.mark.parametrize(
    ("pairs", "message"), [([], "no .* pairs"), (["ab"], "Pair 0 must be two strings"), ([("a", " ")], "no knowledge")]
)
def test_invalid_pairs_are_rejected(pairs, message):
    with pytest.raises(qarr.QarrError, match=message):
        q2.score_pairs(pairs)


ROWS = [
    {"id": id, "question": question, "context": "Ada and Bo built the pier in Oslo."}
    for id, question in zip("abcde", [*["Who built the pier?"] * 4, "Name the town"], strict=True)
]
PREDICTIONS = {"a": "Cy", "b": ["Ada", "Bo"], "c": "", "e": "Oslo"}


def test_short_answers_are_scored_as_statements_and_need_no_labels(mock_components):
    scores = score(PREDICTIONS, ROWS, metric="q2")
    assert {id: (row["response"], row["q2_nli"]) for id, row in scores.per_question.items()} == {
        "a": ("Cy built the pier.", 0),
        "b": ("Ada and Bo built the pier.", 100),
        "c": ("", 0),
        "d": ("", 0),
        "e": ("Name the town? Oslo.", 50),
    }
    assert [scores[key] for key in ("q2_f1", "count", "missing", "declined", "without_statement")] == [30, 5, 1, 1, 1]
    assert scores.signature == score({"a": "Ada"}, ROWS[::-1], metric="q2").signature
    assert scores.signature != score(PREDICTIONS, ROWS, metric="q2", q2_prompt="{answer}: {response}").signature


def test_the_command_names_the_models(mock_components, run_cli, tmp_path):
    for name, content in (("p.json", PREDICTIONS), ("gold.json", ROWS), ("other.json", {"z": "Ada"})):
        (tmp_path / name).write_text(json.dumps(content))
    command = ("score", "p.json", "--data", "gold.json", "--q2-nli", "owner/classifier")
    stdout = run_cli(*command, "--metric", "q2", "--per-question", "scores.jsonl").stdout
    assert "Q² NLI       30.00" in stdout
    assert "NLI          owner/classifier" in stdout
    assert "|nli:owner/classifier|" in stdout
    assert json.loads((tmp_path / "scores.jsonl").read_text().splitlines()[1])["questions"][0]["candidate"] == "Ada"
    assert json.loads(run_cli(*command, "--metric", "q2", "--json").stdout)["models"]["nli"] == "owner/classifier"
    assert "--q2-nli applies only to --metric q2" in run_cli(*command).stderr
    assert (
        "must contain {answer} and {response}" in run_cli(*command, "--metric", "q2", "--q2-prompt", "{answer").stderr
    )
    assert "None of the predictions" in run_cli("score", "other.json", "--data", "gold.json", "--metric", "q2").stderr


def test_flan_gets_its_own_prompt():
    assert q2.Q2Models().generator_prompt == "answer: {answer}  context: {response}"
    assert q2.Q2Models("flan-t5-base").generator_prompt.startswith("Generate a question")
