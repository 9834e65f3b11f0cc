import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qarr.augmenting.cloze.contexts import MAX_CONTEXT_WORDS, MIN_CONTEXT_WORDS, split_contexts
from qarr.datasets import load_passages


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("file_name", ["dash-rule.txt", "space-indented.txt", "tab-indented.txt", "tilde-break.txt"])
def test_plain_text_loses_no_words(fault_files, file_name, newline):
    document = (fault_files / "plain-text" / file_name).read_text().replace("\n", newline)
    assert re.findall(r"\w+", " ".join(split_contexts(document))) == re.findall(r"\w+", document)


@pytest.mark.parametrize(
    ("document", "expected_context"),
    [
        ("The mill\r\nturns.", "The mill turns."),
        ("Mills\n=====\nThe mill turns.", "Mills. The mill turns."),
        ("\ufeff---\nThe mill turns.\n---\nIt creaks.", "The mill turns. It creaks."),
        ("The mill turns.\n```\nIt creaks.", "The mill turns. It creaks."),
        ("The mill turns.\n\n* * *\n\n    It creaks.", "The mill turns. It creaks."),
        ("The mill ranked\n# 1 in 1911.", "The mill ranked # 1 in 1911."),
        ("The dose is\n> 5 mg.", "The dose is > 5 mg."),
        ("The mill [sic](1911) turns.", "The mill [sic](1911) turns."),
        ("Set __max_speed__ to 2 * 3.", "Set __max_speed__ to 2 * 3."),
        ("Facts:\n• The mill turns\n• The wheel\n  creaks", "Facts: The mill turns. The wheel creaks."),
        ("1. The mill turns (slowly)\n2. The wheel creaks", "The mill turns (slowly). The wheel creaks."),
    ],
)
def test_markdown_syntax_has_no_meaning_in_plain_text(document, expected_context):
    assert split_contexts(document) == [expected_context]


@pytest.mark.parametrize(
    "document",
    [
        "<P> The <b>mill</b> turns. </P>",
        "[DOC] [TLE] Mills [SEP] [PAR] The mill turns.",
        "The mill[12] turns.",
        "The mill\u200b\x00 turns.",
        f"The mill {'a0' * 32} turns.",
        "+------+---+\n| Mill | 3 |\n+------+---+\nThe mill turns.",
    ],
)
def test_non_prose_is_removed(document):
    assert split_contexts(document) == ["The mill turns."]


@pytest.mark.parametrize(
    ("markdown", "expected_context"),
    [
        ("# Title\nThe mill\nturns.", "The mill turns."),
        ("Title\n=====\nThe mill turns.", "The mill turns."),
        ("\ufeff---\ntitle: Mill\n---\nThe mill turns.", "The mill turns."),
        ("The **old** _mill_ `turns`.", "The old mill turns."),
        ("The [mill](https://example.org/Mill_(old)) turns.[^1] ![A mill](mill.png)", "The mill turns."),
        ("The [mill][a] turns.\n\n[a]: https://example.org/mill", "The mill turns."),
        ("> The <b>mill</b> turns.", "The mill turns."),
        ("- The mill turns\n- The wheel creaks", "The mill turns. The wheel creaks."),
        ("- [x] The mill turns (slowly)\n- [ ] The wheel creaks", "The mill turns (slowly). The wheel creaks."),
        ("The mill turns.\n```py\nx = 1\n\ny = 2\n```\nIt creaks.", "The mill turns. It creaks."),
        ("The mill turns.\n\n    x = 1\n    y = 2", "The mill turns."),
        ("The mill turns.\n~~~\nnever closed", "The mill turns."),
        ("<!-- a\n\nb -->\nThe mill turns.", "The mill turns."),
        ("Name | Size\n--- | ---\nMill | 3\n\nThe mill turns.", "The mill turns."),
        ("Set max_mill_speed to 2 * 3.", "Set max_mill_speed to 2 * 3."),
    ],
)
def test_a_markdown_file_gives_only_its_prose(tmp_path, markdown, expected_context):
    (tmp_path / "mill.md").write_text(markdown, encoding="utf-8")
    (passage,) = load_passages(tmp_path / "mill.md")
    assert split_contexts(passage) == [expected_context]


@pytest.mark.parametrize("line_start", ["12.", "12)", "-"])
def test_a_hard_wrapped_line_is_not_a_list_item(line_start):
    document = f"In the winter of 1911, the crew of the mill numbered\n{line_start} The wheel creaks."
    assert split_contexts(document) == [document.replace("\n", " ")]


def test_a_long_passage_is_split_evenly_at_sentence_boundaries():
    contexts = split_contexts("Then Dr. Brandt met J. Okonkwo at the old mill. " * 50)
    assert len(contexts) == 4
    for context in contexts:
        assert context.startswith("Then") and context.endswith("mill.")
        assert MIN_CONTEXT_WORDS <= len(context.split()) <= MAX_CONTEXT_WORDS


def test_paragraphs_of_minimum_length_are_not_merged():
    first_paragraph, second_paragraph = "The mill turns. " * 25, "The wheel creaks. " * 25
    assert split_contexts(f"{first_paragraph}\n\n{second_paragraph}") == [
        first_paragraph.strip(),
        second_paragraph.strip(),
    ]


@given(st.lists(st.tuples(st.integers(1, 400), st.sampled_from([". ", ".\n\n"])), max_size=8))
def test_no_word_is_lost_and_no_context_is_too_long(sentences):
    document = "".join(" ".join(["Mill"] * length) + separator for length, separator in sentences)
    contexts = split_contexts(document)
    assert " ".join(contexts).split() == document.split()
    assert all(len(context.split()) <= MAX_CONTEXT_WORDS for context in contexts)
