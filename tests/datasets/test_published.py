import json
from collections import Counter

import pytest

from qarr import Answer, QarrError, Span
from qarr.datasets import load_examples
from qarr.datasets.summary import summarize_examples
from qarr.text.alignment import locate_answer

PASSAGE = " Oslo and Bergen grew in 1911, by 10 or 3.5 percent. Oslo grew most."


def build_drop(*answers, **extra):
    pairs = [{"query_id": f"q{n}", "question": "What?", "answer": answer, **extra} for n, answer in enumerate(answers)]
    return {"p": {"passage": PASSAGE, "qa_pairs": pairs}}


def build_squad(*questions, article=(), paragraph=()):
    qas = [{"id": f"q{index}", "question": "Which?", **question} for index, question in enumerate(questions)]
    return {"data": [{**dict(article), "paragraphs": [{**dict(paragraph), "context": PASSAGE, "qas": qas}]}]}


def list_issues(examples):
    return [(issue.id, issue.reason) for issue in examples.notes]


TWO_ANSWERS = {"answers": [{"text": "Oslo", "answer_start": 1}, {"text": "Bergen", "answer_start": 10}]}
OSLO, BERGEN = Span("Oslo", 1, 5), Span("Bergen", 10, 16)


def test_drop_keeps_zero_a_year_and_two_spans_and_counts_no_answer(write):
    blank = {"number": "", "date": {}, "spans": []}
    answers = [{"number": "0"}, {"date": {"day": "", "month": "", "year": "1911"}}, {"spans": ["Oslo", "Bergen"]}, {}]
    examples = load_examples(write("any-name", build_drop(*({**blank, **answer} for answer in answers))))
    assert [example.answers for example in examples] == [
        (Answer((Span("0"),), "number"),),
        (Answer((Span("1911", 25, 29),), "date"),),
        (Answer((OSLO, BERGEN)),),
    ]
    assert (examples.metric, list_issues(examples)) == ("drop", [("q3", "skipped: no answer")])


def test_drop_keeps_validated_answers_as_published_and_trains_on_a_located_one(write):
    document = build_drop({"spans": ["the capital"]}, validated_answers=[{"spans": ["OSLO"]}, {"spans": []}])
    (example,) = load_examples(write("drop.json", document))
    assert example.answers == (Answer((OSLO,)), Answer((Span("the capital"),)))
    assert example.references == (("the capital",), ("OSLO",))


def test_drop_may_list_a_question_twice_but_not_share_an_id(write):
    document = build_drop({"number": "1"}, {"number": "1"}, query_id="same")
    document["p"]["qa_pairs"][1]["question"] = "What."
    assert list_issues(load_examples(write("drop.json", document))) == [("same", "repeated id")]
    document["p"]["qa_pairs"][1]["question"] = "Another?"
    with pytest.raises(QarrError, match="passage p, question 2: the id 'same' is repeated"):
        load_examples(write("drop.json", document))


def test_squad_distinguishes_alternatives_unanswerable_and_unlabelled(write):
    examples = load_examples(write("squad.json", build_squad(TWO_ANSWERS, {"answers": []}, {})))
    assert [example.answers for example in examples] == [(Answer((OSLO,)), Answer((BERGEN,))), (), None]
    assert (examples.metric, examples[0].context) == ("squad2", PASSAGE)


def test_quoref_answers_are_parts_of_one_answer(write):
    examples = load_examples(
        write("a.json", build_squad(TWO_ANSWERS, article={"url": "u"}, paragraph={"context_id": "c"}))
    )
    assert (examples.metric, examples[0].references) == ("quoref", (("Oslo", "Bergen"),))
    assert examples[0].answers == (Answer((OSLO, BERGEN)),)


def test_a_file_that_could_be_squad_or_quoref_needs_the_format(write):
    path = write("a.json", build_squad(TWO_ANSWERS, article={"url": "u"}))
    with pytest.raises(QarrError, match="--format squad or --format quoref"):
        load_examples(path)
    assert [len(load_examples(path, format=format)[0].answers) for format in ("squad", "quoref")] == [2, 1]


def test_wrong_offsets_move_to_the_nearest_occurrence_and_are_reported_by_id(write):
    labels = [("Oslo", 53), ("Oslo", 52), ("Paris", 1)]
    document = build_squad(*({"answers": [{"text": text, "answer_start": start}]} for text, start in labels))
    examples = load_examples(write("squad.json", document))
    assert [example.answers[0].spans[0] for example in examples] == [Span("Oslo", 53, 57)] * 2 + [Span("Paris")]
    assert list_issues(examples) == [("q1", "offset repaired"), ("q2", "answer not in the passage")]


@pytest.mark.parametrize("header", ["", '{"header": {"dataset": "x"}}\n'])
def test_mrqa_spans_include_their_end_and_are_occurrences(write, header):
    detected = [{"text": "the oslo", "char_spans": [[53, 56], [1, 4]]}]
    question = {"qid": "q", "id": "other", "question": "Which?", "answers": ["the oslo"], "detected_answers": detected}
    examples = load_examples(write("a.jsonl", header + json.dumps({"context": PASSAGE, "qas": [question]})))
    assert (examples.metric, examples[0].id, examples[0].references) == ("mrqa", "q", (("the oslo",),))
    assert (examples[0].answers, examples.notes) == ((Answer((Span("Oslo", 53, 57),)),), ())


def test_multispanqa_spans_open_at_b_and_at_i_after_o(write):
    row = {"id": "m", "question": ["where", "?"], "context": ["St.", "John", "'s", "Oslo", "or", "Rome"]}
    examples = load_examples(write("a.json", {"data": [{**row, "label": list("BIIBOI")}, {**row, "id": "n"}]}))
    assert examples[0].answers == (Answer((Span("St. John 's", 0, 11), Span("Oslo", 12, 16), Span("Rome", 20, 24))),)
    assert (examples.metric, examples[1].answers) == ("multispanqa", None)


def test_hub_layouts_match_the_published_formats():
    row = {"id": "h", "question": "Which?", "context": PASSAGE, "title": "t"}
    two_answers, no_answers = {"text": ["Oslo", "Bergen"], "answer_start": [1, 10]}, {"text": [], "answer_start": []}
    assert load_examples([{**row, "answers": two_answers}])[0].answers == (Answer((OSLO,)), Answer((BERGEN,)))
    assert load_examples([{**row, "answers": no_answers}])[0].answers == ()
    assert load_examples([{**row, "url": "u", "answers": two_answers}])[0].answers == (Answer((OSLO, BERGEN)),)
    spans = {"spans": ["10", "10", "7"], "types": ["number"] * 3}
    examples = load_examples([{"query_id": "d", "passage": PASSAGE, "question": "How many?", "answers_spans": spans}])
    assert (examples.metric, examples[0].id, examples[0].references) == ("drop", "d", (("10",), ("7",)))


@pytest.mark.parametrize(
    ("text", "context", "span"),
    [
        ("art", "A party for art.", Span("art", 12, 15)),
        ("no", "To the north.", Span("no")),
        ("3", "3.5 or 1,300 or 1933", Span("3")),
        ("3", "13 and a 3-yard run", Span("3", 9, 10)),
        ("new york", "In New\u00a0York.", Span("New\u00a0York", 3, 11)),
        ("Mu\u00f1oz", "By Mun\u0303oz.", Span("Mun\u0303oz", 3, 9)),
        ("Hungarian", "The Hungarians.", Span("Hungarian", 4, 13)),
        ("東京", "首都は東京です", Span("東京", 3, 5)),
    ],
)
def test_locating_prefers_whole_words(text, context, span):
    assert locate_answer(text, context) == span


@pytest.mark.parametrize(
    ("path", "metric", "count"),
    [
        ("drop/dev-rebuilt.json.gz", "drop", 8688),
        ("drop/train-sample.json.gz", "drop", 572),
        ("drop/dev-sample.json.gz", "drop", 1911),
        ("squad/dev.jsonl.gz", "mrqa", 10507),
        ("squad/dev-1000.jsonl.gz", "mrqa", 1000),
        ("squad/tune-1000.jsonl.gz", "mrqa", 1000),
        ("squad/train-8105.jsonl.gz", "mrqa", 8105),
        ("hotpotqa/heldout-500.jsonl.gz", "mrqa", 500),
        ("naturalquestions/heldout-500.jsonl.gz", "mrqa", 500),
        ("squad-json/dev-v1.1.json.gz", "squad", 10570),
        ("squad-json/dev-v2.0.json.gz", "squad2", 11873),
        ("quoref/dev.json.gz", "quoref", 2418),
        ("quoref/train-sample.json.gz", "quoref", 2186),
        ("multispanqa/valid.json.gz", "multispanqa", 653),
        ("multispanqa/test-unlabelled.json.gz", "multispanqa", 653),
    ],
)
def test_real_data_loads_in_full_and_spans_are_slices(shared_data, path, metric, count):
    examples = load_examples(shared_data / path)
    assert (examples.metric, len(examples)) == (metric, count)
    for example in examples:
        for span in (span for answer in example.answers or () for span in answer.spans):
            assert span == Span(span.text) or example.context[span.start : span.end] == span.text


def test_real_answer_types_and_repairs_are_counted(shared_data):
    summary = summarize_examples(load_examples(shared_data / "drop/dev-rebuilt.json.gz"))
    assert summary.answer_types == {"number": 5409, "span": 2714, "multi-span": 539, "date": 26}
    # Of Quoref's 50 wrong offsets, two belong to one question.
    notes = load_examples(shared_data / "quoref/dev.json.gz").notes
    assert Counter(issue.reason for issue in notes) == {"offset repaired": 49}
