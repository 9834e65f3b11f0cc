import json
import subprocess
import sys

import datasets
import pytest

import qarr
from qarr.datasets.formats.prediction_files import format_official_prediction, write_predictions
from qarr.metrics import METRICS

GOLD = [
    {"id": "a", "question": "Who?", "context": "Ada Muñoz did.", "answer": "Ada Muñoz"},
    {"id": "b", "question": "When?", "context": "In 1911.", "answer": "1911"},
]


@pytest.fixture
def gold_path(tmp_path):
    (tmp_path / "gold.json").write_text(json.dumps(GOLD))
    return tmp_path / "gold.json"


@pytest.mark.parametrize("metric", METRICS)
def test_published_predictions_get_the_official_scores(shared_data, metric):
    (case,) = [
        case for case in json.loads((shared_data / "scores/expected.json").read_text()) if case["metric"] == metric
    ]
    scores = qarr.score(shared_data / case["predictions"], shared_data / case["gold"])
    assert scores.metric == metric
    assert scores.values == pytest.approx(case["expected"], abs=1e-4)
    assert all(0 <= row["f1"] <= 100 for row in scores.per_question.values())


def test_a_missing_prediction_scores_zero_and_is_counted(caplog):
    scores = qarr.score({"a": "Ada Muñoz", "unknown": "x"}, GOLD)
    assert (scores["f1"], scores.count, scores.missing) == (50, 2, 1)
    assert "1 of 2 questions have no prediction" in caplog.text
    assert "(first: unknown)" in caplog.text


def test_unlabelled_questions_are_left_out_and_none_labelled_is_an_error(caplog):
    unlabelled = {"id": "c", "question": "Why?", "context": "Because."}
    assert qarr.score({"a": "Ada Muñoz", "b": "1911", "c": "x"}, [*GOLD, unlabelled]).values["f1"] == 100
    assert "1 unlabelled" in caplog.text
    with pytest.raises(qarr.QarrError, match="no answers to score against"):
        qarr.score({"c": "x"}, [unlabelled])


def test_a_drop_question_without_an_answer_stays_in_the_denominator():
    pairs = [
        {"query_id": id, "question": "How many?", "answer": {"number": text}} for id, text in (("a", "3"), ("b", ""))
    ]
    scores = qarr.score({"a": "3", "b": ""}, {"p": {"passage": "Three.", "qa_pairs": pairs}})
    assert (scores["exact_match"], scores.count, scores.missing) == (50, 2, 0)


def test_the_quoref_metric_reads_an_unmarked_file_as_quoref():
    question = {"id": "a", "question": "Who?", "answers": [{"text": "Ada"}, {"text": "Bo"}]}
    document = {"data": [{"paragraphs": [{"context": "Ada, Bo", "qas": [question]}]}]}
    assert [qarr.score({"a": "Ada"}, document, metric=metric)["f1"] for metric in (None, "quoref")] == [100, 50]


def test_signature_depends_on_labels_and_not_on_file_format_or_order(gold_path):
    signature = qarr.score({}, GOLD).signature
    assert signature == qarr.score({}, gold_path).signature == qarr.score({}, GOLD[::-1]).signature
    assert signature != qarr.score({}, [GOLD[0], {**GOLD[1], "answer": "1912"}]).signature
    assert signature.startswith("metric:squad|data:")
    assert signature.endswith(f"|count:2|qarr:{qarr.__version__}")


@pytest.mark.parametrize(
    "content",
    [
        '\ufeff{"a": "Ada Muñoz", "b": 1911}',
        '{"a": ["Ada", "Muñoz"], "b": ["1911"]}',
        '{"id": "a", "answer": "x", "answers": ["Ada Muñoz"]}\r\n{"id": "b", "answer": "1911"}\r\n',
        '[{"id": "a", "prediction_text": "Ada Muñoz"}, {"id": "b", "prediction_text": "1911"}]',
    ],
)
def test_prediction_file_formats_are_parsed(tmp_path, content):
    (tmp_path / "p").write_bytes(content.encode())
    assert qarr.score(tmp_path / "p", GOLD)["exact_match"] == 100


def test_single_empty_prediction_is_parsed_as_a_row(tmp_path):
    (tmp_path / "p").write_text('{"id": "a", "answer": "", "confidence": 0.1, "spans": [], "answers": []}')
    scores = qarr.score(tmp_path / "p", [{**GOLD[0], "answer": None, "answers": []}])
    assert (scores.metric, scores["f1"], scores.missing) == ("squad2", 100, 0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b'{"a": "x",\n"b": oops}', "line 2, column 6: broken JSON"),
        (b'{"a": {"text": "x"}}', "id 'a': a prediction should be text"),
        (b'["x", "y"]', "row 1: the prediction should be an object"),
        (b'{"id": "a", "answer": "x"}\n{"answer": "y"}', "line 2: id is missing"),
        (b'{"id": "a", "answer": "x"}\n{"id": "a", "answer": "y"}', "line 2: the id 'a' is repeated"),
        (bytes(range(256)), "--predictions-encoding"),
    ],
)
def test_invalid_prediction_files_are_rejected(tmp_path, gold_path, run_cli, content, message):
    (tmp_path / "p.json").write_bytes(content)
    result = run_cli("score", tmp_path / "p.json", "--data", gold_path)
    assert result.returncode == 2
    assert "p.json" in result.stderr
    assert message in result.stderr


@pytest.mark.parametrize("metric", METRICS)
def test_written_predictions_have_the_official_shape(tmp_path, metric):
    write_predictions(
        tmp_path / "p.json",
        {"a": format_official_prediction(["Ada", "Muñoz"], metric), "b": format_official_prediction([], metric)},
    )
    expected = {"a": "Ada, Muñoz", "b": ""} if METRICS[metric].is_single_string else {"a": ["Ada", "Muñoz"], "b": []}
    assert json.loads((tmp_path / "p.json").read_text(encoding="ascii")) == expected


def test_the_command_prints_scores_and_writes_each_question(tmp_path, gold_path, run_cli):
    predictions, output_path = tmp_path / "p.json", tmp_path / "new" / "scores.jsonl"
    write_predictions(predictions, {"a": "Ada", "b": "1911"})
    result = run_cli("score", predictions, "--data", gold_path, "--json", "--per-question", output_path)
    assert json.loads(result.stdout) == qarr.score(predictions, gold_path).to_dict()
    assert json.loads(output_path.read_text().splitlines()[0]) == {
        "id": "a",
        "exact_match": 0,
        "f1": pytest.approx(200 / 3),
        "prediction": ["Ada"],
        "references": [["Ada Muñoz"]],
    }
    assert "F1           83.33" in run_cli("score", predictions, "--data", gold_path).stdout
    assert "would overwrite" in run_cli("score", predictions, "--data", gold_path, "--per-question", gold_path).stderr
    assert (
        "--metric must be one of squad" in run_cli("score", predictions, "--data", gold_path, "--metric", "bleu").stderr
    )


def test_the_command_imports_no_torch_even_for_a_saved_dataset(tmp_path):
    datasets.Dataset.from_list(GOLD).save_to_disk(tmp_path / "gold")
    write_predictions(tmp_path / "p.json", {"a": ["Ada", "Muñoz"], "b": "1911"})
    command = ["-m", "qarr", "score", tmp_path / "p.json", "--data", tmp_path / "gold", "--metric", "drop", "--json"]
    result = subprocess.run([sys.executable, "-X", "importtime", *command], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert json.loads(result.stdout)["count"] == 2
    assert "pyarrow" in imported
    assert not imported & {"torch", "transformers", "spacy", "datasets"}


def test_unspaced_answers_get_the_official_score_and_a_warning(fault_files, run_cli, caplog):
    qarr.score({"a": "Ada", "b": "1911"}, GOLD)
    assert "splits at spaces" not in caplog.text
    result = run_cli(
        "score", fault_files / "unspaced-predictions.json", "--data", fault_files / "unspaced-gold.csv", "--json"
    )
    assert json.loads(result.stdout)["f1"] == 0
    assert "squad splits at spaces" in result.stderr
