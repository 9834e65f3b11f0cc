import json

import pytest

from qarr import QarrError
from qarr.datasets import load_examples

TEXT = "The wheel is oak,\nand the door is oak."
FIELDS = {"question": "What is the door?", "text": TEXT}
OAK, IS_OAK = {"start": 34, "end": 37}, {"start": 31, "end": 37}


def list_answers(examples):
    return [e.answers and [[(span.text, span.start) for span in a.spans] for a in e.answers] for e in examples]


def build_task(*annotations, id=1, data=FIELDS):
    """Return a Label Studio task. Each annotation is a list of result values."""
    results = [[{"from_name": "answer", "value": value} for value in values] for values in annotations]
    return {"id": id, "data": data, "annotations": [{"result": result} for result in results]}


@pytest.mark.parametrize(
    ("format", "rows"),
    [
        ("label-studio", [build_task([OAK | {"text": "oak"}], [IS_OAK])]),
        ("label-studio", build_task([OAK], [], [IS_OAK])),
        ("label-studio", [FIELDS | {"id": 1, "annotation_id": n, "label": [s]} for n, s in enumerate([OAK, IS_OAK])]),
        ("argilla", [{"fields": FIELDS, "responses": {"span": [{"value": [OAK]}, {"value": [IS_OAK]}]}}]),
        ("argilla", [{"fields": FIELDS, "responses": [{"values": {"span": {"value": [s]}}} for s in (OAK, IS_OAK)]}]),
        (
            "argilla",
            [
                FIELDS
                | {"span.responses": [[OAK], [IS_OAK], [{"start": 0, "end": 3}]]}
                | {"span.responses.status": ["submitted", "submitted", "discarded"]}
            ],
        ),
    ],
)
def test_annotations_are_alternatives(write, format, rows):
    examples = load_examples(write("export.json", rows))
    assert (examples.format, list_answers(examples)) == (format, [[[("oak", 34)], [("is oak", 31)]]])


def test_label_studio_distinguishes_unanswerable_from_unlabelled():
    cancelled = build_task(id=3) | {"annotations": [{"was_cancelled": True, "result": []}]}
    predicted = build_task(id=4) | {"predictions": build_task([OAK])["annotations"]}
    examples = load_examples([build_task([OAK]), build_task([], id=2), cancelled, predicted])
    assert list_answers(examples) == [[[("oak", 34)]], (), None, None]


@pytest.mark.parametrize(
    ("values", "expected_spans"),
    [
        ([OAK, {"start": 4, "end": 9}], [("wheel", 4), ("oak", 34)]),
        ([{"start": 13, "end": 21, "text": "oak,\\nand"}], [("oak,\nand", 13)]),
        ([{"text": ["the door"]}], [("the door", 22)]),
    ],
)
def test_label_studio_results_make_up_one_answer(values, expected_spans):
    assert list_answers(load_examples([build_task(values)])) == [[expected_spans]]


def test_misnamed_question_is_an_error_that_columns_resolves():
    task = build_task([OAK | {"labels": ["Answer"]}], data={"ask": "What?", "text": TEXT})
    with pytest.raises(QarrError, match="no question column"):
        load_examples([task])
    assert load_examples([task], columns="question=ask")[0].question == "What?"


@pytest.mark.parametrize(
    "row",
    [
        FIELDS | {"label": [[34, 37, "ANSWER"]]},
        {"data": TEXT, "meta": {"question": "What?"}, "labels": [[34, 37, "ANSWER"]]},
        FIELDS | {"entities": [{"start_offset": 34, "end_offset": 37, "label": "ANSWER"}]},
    ],
)
def test_doccano_spans_are_read(write, row):
    examples = load_examples(write("all.jsonl", f"{json.dumps(FIELDS | {'label': []})}\n{json.dumps(row)}"))
    assert (examples.format, list_answers(examples)) == ("doccano", [None, [[("oak", 34)]]])


def test_tags_are_the_questions_if_there_are_none():
    examples = load_examples([{"id": 7, "text": TEXT, "label": [[13, 16, "Wheel?"], [34, 37, "Door?"]]}])
    assert [(example.id, example.question) for example in examples] == [("7-Wheel?", "Wheel?"), ("7-Door?", "Door?")]
    assert list_answers(examples) == [[[("oak", 13)]], [[("oak", 34)]]]


def test_span_outside_the_text_is_an_error():
    with pytest.raises(QarrError, match="row 1: the span 34 to 99 is not within"):
        load_examples([FIELDS | {"label": [[34, 99, "ANSWER"]]}])


def test_argilla_text_question_can_be_named(caplog):
    row = {"fields": FIELDS, "responses": {"reply": [{"value": "the door"}]}, "suggestions": {"answer": {"value": "a"}}}
    assert list_answers(load_examples([row])) == [None]
    assert "(found: reply). Name it with --columns answer=NAME" in caplog.text
    assert list_answers(load_examples([row], columns="answer=reply")) == [[[("the door", 22)]]]
