"""Parsers for the published layouts of DROP, SQuAD, Quoref, MRQA and MultiSpanQA.

Each parser adds its examples to `builder`, and returns the name of the official metric.
"""

from collections.abc import Iterable
from itertools import accumulate, chain
from typing import Any

from qarr.datasets.builder import BLANK_ANSWER, OFFSET_REPAIRED, ExamplesBuilder, Record
from qarr.examples import Answer, AnswerKind, Span
from qarr.text.alignment import has_same_words, locate_answer


def read_drop(records: Iterable[Record], builder: ExamplesBuilder) -> str:
    questions_by_id: dict[str, str] = {}
    for key, entry in (item for _, document in records for item in document.items()):
        builder.location = f"passage {key}"
        context = builder.parse_passage(builder.get_field(entry, "the entry", "passage"), "passage")
        for question_number, pair in enumerate(builder.check_type(entry.get("qa_pairs"), list, "qa_pairs"), 1):
            builder.location = f"passage {key}, question {question_number}"
            id = builder.parse_id(builder.get_field(pair, "the question", "query_id"), "query_id")
            question = builder.parse_text(pair.get("question"), "question")
            # DROP's dev set lists one question twice, with other punctuation, and its script counts it twice.
            is_duplicate = id in questions_by_id and has_same_words(questions_by_id[id], question)
            questions_by_id[id] = question
            if pair.get("answer") is None:
                builder.add_example(id, question, context, None, may_repeat=is_duplicate)
                continue
            validated = builder.check_type(pair.get("validated_answers") or [], list, "validated_answers")
            labels = [label for answer in (pair["answer"], *validated) if (label := _parse_drop_label(answer, builder))]
            if not labels:
                builder.add_answerless_example(id, question, context, may_repeat=is_duplicate)
                continue
            answers = [build_typed_answer(kind, texts, context) for kind, texts in dict.fromkeys(labels)]
            builder.add_example(id, question, context, answers, [texts for _, texts in labels], may_repeat=is_duplicate)
    return "drop"


def _parse_drop_label(answer: Any, builder: ExamplesBuilder) -> tuple[str, tuple[str, ...]] | None:
    number = builder.get_field(answer, "answer", "number")
    if number not in (None, ""):
        kind, texts = "number", [builder.parse_text(number, "number")]
    elif answer.get("spans"):
        kind, texts = "span", builder.parse_texts(answer["spans"], "spans")
    else:
        date = builder.check_type(answer.get("date") or {}, dict, "date")
        parts = [builder.parse_text(date.get(part) or "", part).strip() for part in ("day", "month", "year")]
        kind, texts = "date", [" ".join(filter(None, parts))]
    return (kind, tuple(texts)) if any(text.strip() for text in texts) else None


def build_typed_answer(kind: str, texts: Iterable[str], context: str) -> Answer:
    """Locate an answer that has no offsets. Numbers and dates are often computed, so they match only whole words."""
    spans = tuple(locate_answer(text, context, whole_words=kind != "span") for text in texts if text.strip())
    return Answer(spans, parse_answer_kind(kind))


def parse_answer_kind(value: Any) -> AnswerKind:
    return value if value in ("number", "date", "text") else "span"


def read_squad(records: Iterable[Record], builder: ExamplesBuilder, *, is_quoref: bool = False) -> str:
    article_lists = [builder.check_type(document.get("data"), list, "data") for _, document in records]
    has_unanswerable = False
    for article_number, article in enumerate(chain.from_iterable(article_lists), 1):
        builder.location = f"article {article_number}"
        paragraphs = builder.check_type(builder.get_field(article, "the article", "paragraphs"), list, "paragraphs")
        for paragraph_number, paragraph in enumerate(paragraphs, 1):
            location = builder.location = f"article {article_number}, paragraph {paragraph_number}"
            context = builder.parse_passage(builder.get_field(paragraph, "the paragraph", "context"), "context")
            for question_number, entry in enumerate(builder.check_type(paragraph.get("qas"), list, "qas"), 1):
                builder.location = f"{location}, question {question_number}"
                _add_squad_question(builder.check_type(entry, dict, "the question"), context, builder, is_quoref)
                has_unanswerable |= "is_impossible" in entry or entry.get("answers") == []
    return "quoref" if is_quoref else "squad2" if has_unanswerable else "squad"


def _add_squad_question(entry: dict[str, Any], context: str, builder: ExamplesBuilder, is_quoref: bool) -> None:
    id, question = builder.parse_id(entry.get("id"), "id"), entry.get("question")
    if entry.get("answers") is None:
        builder.add_example(id, question, context, () if entry.get("is_impossible") is True else None)
        return
    texts, spans = [], []
    for answer in builder.check_type(entry["answers"], list, "answers"):
        text = builder.parse_text(builder.get_field(answer, "an item of answers", "text"), "an answer's text")
        texts.append(text)
        if text.strip():
            start = builder.parse_offset(answer.get("answer_start"), "answer_start")
            spans.append(builder.locate_span(id, text, context, start))
    if texts and not spans and entry.get("is_impossible") is not True:
        builder.add_issue(id, BLANK_ANSWER)
        builder.add_example(id, question, context, None)
    elif is_quoref and spans:
        builder.add_example(id, question, context, [Answer(tuple(spans))], [tuple(texts)])
    else:
        builder.add_example(id, question, context, [Answer((span,)) for span in spans], [(text,) for text in texts])


def read_mrqa(records: Iterable[Record], builder: ExamplesBuilder) -> str:
    for location, record in records:
        builder.location = location
        if "header" in builder.check_type(record, dict, "the line") and "qas" not in record:
            continue
        context = builder.parse_passage(record.get("context"), "context")
        for question_number, entry in enumerate(builder.check_type(record.get("qas"), list, "qas"), 1):
            builder.location = f"{location}, question {question_number}"
            _add_mrqa_question(builder.check_type(entry, dict, "the question"), context, builder)
    return "mrqa"


def _add_mrqa_question(entry: dict[str, Any], context: str, builder: ExamplesBuilder) -> None:
    id, question = builder.parse_id(entry.get("qid", entry.get("id")), "qid"), entry.get("question")
    if entry.get("answers") is None:
        builder.add_example(id, question, context, None)
        return
    texts = builder.parse_texts(entry["answers"], "answers")
    spans, detected_texts = [], set()
    for detected in builder.check_type(entry.get("detected_answers") or [], list, "detected_answers"):
        text = builder.parse_text(builder.get_field(detected, "a detected answer", "text"), "a detected answer's text")
        if text.strip():
            detected_texts.add(text)
            spans.append(_locate_detected_answer(id, text, detected.get("char_spans") or [], context, builder))
    spans += [locate_answer(text, context) for text in texts if text.strip() and text not in detected_texts]
    builder.add_example(id, question, context, [Answer((span,)) for span in spans], [(text,) for text in texts])


def _locate_detected_answer(id: str, text: str, occurrences: Any, context: str, builder: ExamplesBuilder) -> Span:
    if not builder.check_type(occurrences, list, "char_spans"):
        return locate_answer(text, context)
    # Further spans are other occurrences of the same answer, and each includes its last character.
    pair = builder.check_type(occurrences[0], list, "an item of char_spans")
    if len(pair) != 2:
        raise builder.build_error("an item of char_spans should be [start, end].")
    start, last_offset = (builder.parse_offset(value, "char_spans") for value in pair)
    if start is not None and last_offset is not None:
        labelled_text = context[start : last_offset + 1]
        if labelled_text.strip() and has_same_words(labelled_text, text):
            return locate_answer(labelled_text, context, start)
    span = builder.locate_span(id, text, context, start)
    if span.start is not None:
        builder.add_issue(id, OFFSET_REPAIRED)
    return span


def read_multispanqa(records: Iterable[Record], builder: ExamplesBuilder) -> str:
    for location, record in records:
        builder.location = location
        id = builder.parse_id(builder.get_field(record, "the row", "id"), "id")
        tokens = builder.parse_texts(record.get("context"), "context")
        context = builder.parse_passage(" ".join(tokens), "context")
        question = " ".join(builder.parse_texts(record.get("question"), "question"))
        if record.get("label") is None:
            builder.add_example(id, question, context, None)
            continue
        tags = builder.parse_texts(record["label"], "label")
        if len(tags) != len(tokens) or not set(tags) <= {"B", "I", "O"}:
            raise builder.build_error(f"label should contain a B, I or O for each of {len(tokens):,} context tokens.")
        spans = _decode_bio_tags(tokens, tags, context)
        references = [tuple(span.text for span in spans)] if spans else []
        builder.add_example(id, question, context, [Answer(spans)] if spans else [], references)
    return "multispanqa"


def _decode_bio_tags(tokens: list[str], tags: list[str], context: str) -> tuple[Span, ...]:
    bounds: list[list[int]] = []
    previous_tag = "O"
    starts = accumulate((len(token) + 1 for token in tokens), initial=0)
    for token, tag, start in zip(tokens, tags, starts, strict=False):
        if tag == "B" or (tag == "I" and previous_tag == "O"):
            bounds.append([start, start + len(token)])
        elif tag == "I":
            bounds[-1][1] = start + len(token)
        previous_tag = tag
    return tuple(Span(context[start:end], start, end) for start, end in bounds)
