import json
import re
from itertools import combinations

import pytest

import qarr
from qarr.resources import get_resource_directory

SIZES = {"drop": (20, 120), "train": (33, 165), "dev": (12, 60)}


def load_split(split):
    return qarr.load_examples("sample", split=split)


def collect_ngrams(split):
    """Return the word 6-grams of the passages of `split`."""
    passages = [re.findall(r"\w+", context.lower()) for context in {example.context for example in load_split(split)}]
    return {tuple(words[start : start + 6]) for words in passages for start in range(len(words) - 5)}


@pytest.mark.parametrize("split", SIZES)
def test_each_split_has_its_stated_size_and_is_labelled(split):
    examples = load_split(split)
    assert (len({example.context for example in examples}), len(examples)) == SIZES[split]
    assert all(example.answers and example.references for example in examples)


@pytest.mark.parametrize("split", ["train", "dev"])
def test_offsets_need_no_repair(split):
    assert load_split(split).notes == ()
    articles = json.loads((get_resource_directory("data/samples") / f"squad-{split}.json").read_text(encoding="utf-8"))[
        "data"
    ]
    for paragraph in (paragraph for article in articles for paragraph in article["paragraphs"]):
        for answer in (answer for question in paragraph["qas"] for answer in question["answers"]):
            assert paragraph["context"].startswith(answer["text"], answer["answer_start"])


def test_drop_has_every_kind_of_answer_and_its_spans_are_in_the_passage():
    answers = [(example.context, example.answers[0]) for example in load_split("drop")]
    kinds = {(answer.kind, len(answer.spans) > 1) for _, answer in answers}
    assert kinds == {("number", False), ("date", False), ("span", False), ("span", True)}
    for context, answer in answers:
        if answer.kind == "span":
            assert answer.is_located
            assert all(context[span.start : span.end] == span.text for span in answer.spans)


def test_ids_and_questions_are_unique_across_the_splits():
    examples = [example for split in SIZES for example in load_split(split)]
    assert len({example.id for example in examples}) == len({example.question for example in examples}) == len(examples)


@pytest.mark.parametrize(("split", "other_split"), list(combinations(SIZES, 2)))
def test_the_splits_share_no_text(split, other_split):
    assert not collect_ngrams(split) & collect_ngrams(other_split)
