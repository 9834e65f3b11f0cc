import csv
import gzip
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qarr.augmenting.rewriting import Rewrite, rewrite, skip_reasons
from qarr.augmenting.rewriting.tokens import join_tokens, tokenize_text
from qarr.datasets import load_examples
from qarr.errors import QarrError

VOCABULARY = (
    "what which who whose when where why how many much did is was were had can not n't 's there the a of in to by than "
    'or and , : ? ( ) " more percent years after group first scored score built called Ruiz 1 3-yard between it do'
)
RANDOM_WORDS = st.lists(st.sampled_from(VOCABULARY.split()), max_size=9).map(" ".join)
ANY_TEXT = st.text(st.characters(exclude_categories=()), max_size=40)


@pytest.mark.parametrize(
    ("question", "answer", "expected_question", "expected_tail"),
    [
        (
            "Who kicked a field goal in the third quarter?",
            "Dana Ruiz",
            "Dana Ruiz kicked a field goal in",
            "the third quarter",
        ),
        (
            "How many points did the Otters score in the first half?",
            "17",
            "The Otters scored 17 points in",
            "the first half",
        ),
        (
            "How many more households are there than families?",
            "1,204",
            "There are 1,204 more households than",
            "families",
        ),
        ("Which group is larger: Irish or Danish?", "Irish", "Irish is", "larger"),
        ("In which year was the bridge rebuilt?", "1911", "The bridge was rebuilt in", "1911"),
        ("The fleet sailed from which port?", "Cádiz", "The fleet sailed from", "Cádiz"),
    ],
)
def test_documented_examples(question, answer, expected_question, expected_tail):
    assert rewrite(question, answer) == Rewrite(
        f"{expected_question} {expected_tail}", expected_question, expected_tail
    )


@pytest.mark.parametrize(
    ("question", "answer", "statement"),
    [
        (
            "Who paid $3.50 for O'Neil's 3-yard rope in the U.S.?",
            "Bo",
            "Bo paid $3.50 for O'Neil's 3-yard rope in the U.S.",
        ),
        ("What did the U.S. pay for O'Neil's 3-yard rope?", "$3.50", "The U.S. paid $3.50 for O'Neil's 3-yard rope"),
        ("Where did O'Neil's 3-yard run end?", "the U.S.", "O'Neil's 3-yard run ended in the U.S."),
        ("Who sold  Łódź\u00a0maps ( 2½ ) at <5%?", "eBay", "eBay sold  Łódź\u00a0maps ( 2½ ) at <5%"),
    ],
)
def test_characters_outside_the_edit_are_unchanged(question, answer, statement):
    assert rewrite(question, answer).statement == statement


@given(ANY_TEXT)
def test_tokenization_round_trips(text):
    assert join_tokens(tokenize_text(text)) == text.strip()


@settings(max_examples=400)
@given(
    st.sampled_from(["", "Who ", "What did ", "How many ", "Which "]),
    RANDOM_WORDS | ANY_TEXT,
    st.lists(RANDOM_WORDS | ANY_TEXT, max_size=2),
)
def test_result_fields_are_consistent_for_any_pair(prefix, question, answer):
    result = rewrite(prefix + question, answer)
    if result.skipped:
        assert result.skipped in skip_reasons.ALL_REASONS
        assert result.question is result.tail is None
    else:
        assert result.question and result.tail
        assert re.fullmatch(re.escape(result.question) + r"\s+" + re.escape(result.tail), result.statement)


def test_qa2d_statements_match_references(shared_data):
    with gzip.open(shared_data / "qa2d" / "dev-half.tsv.gz", "rt", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    pairs = [(rewrite(row["question"], row["answer"]).statement or "", row["turker_answer"]) for row in rows]
    match_count = sum(
        re.findall(r"\w+", statement.lower()) == re.findall(r"\w+", reference.lower()) for statement, reference in pairs
    )
    assert match_count / len(rows) > 0.4


def test_command_rewrites_one_pair(run_cli):
    completed = run_cli("rewrite", "Who sailed to Cádiz?", "Ana", "Bo")
    assert completed.stdout.splitlines() == [
        "Statement: Ana and Bo sailed to Cádiz",
        "Question:  Ana and Bo sailed to",
        "Tail:      Cádiz",
    ]
    completed = run_cli("rewrite", "Nice day.", "yes", "--json")
    assert completed.returncode == 0
    assert json.loads(completed.stdout) == {
        "statement": None,
        "question": None,
        "tail": None,
        "skipped": "no question word",
    }


def test_command_prints_a_line_for_each_row(run_cli, tmp_path):
    rows = [("a", "Who sailed\nto Lima?", "Ana"), ("b", "Nice day.", "Ana"), ("c", "Who won?", "Ana")]
    path = tmp_path / "rows.jsonl"
    records = [{"id": id, "question": question, "context": "Ana.", "answer": answer} for id, question, answer in rows]
    path.write_text("\n".join(map(json.dumps, records)))
    completed = run_cli("rewrite", "--data", path)
    assert completed.stdout.splitlines() == [
        "a\tAna sailed to Lima\tLima\t",
        "b\t\t\tno question word",
        "c\tAna won\t\tno tail",
    ]
    assert "3 rows, 2 statements. Skipped: no question word 1, no tail 1." in completed.stderr
    lines = [json.loads(line) for line in run_cli("rewrite", "--data", path, "--json").stdout.splitlines()]
    assert [(line["id"], line["tail"]) for line in lines] == [("a", "Lima"), ("b", None), ("c", None)]


def test_command_accepts_rows_without_context(run_cli, tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("question,answer\nWho sailed to Lima?,Ana\nWho stayed?,\n")
    assert run_cli("rewrite", "--data", path).stdout.splitlines() == [
        "1\tAna sailed to Lima\tLima\t",
        "2\t\t\tno answer",
    ]


def test_command_prints_drop_row_without_answer(run_cli, tmp_path):
    answers = {"a": ["Ana"], "b": [], "c": ["Bo"]}
    pairs = [{"query_id": id, "question": "Who won?", "answer": {"spans": spans}} for id, spans in answers.items()]
    path = tmp_path / "drop.json"
    path.write_text(json.dumps({"p": {"passage": "Ana and Bo.", "qa_pairs": pairs}}))
    lines = [json.loads(line) for line in run_cli("rewrite", "--data", path, "--json").stdout.splitlines()]
    assert [(line["id"], line["statement"]) for line in lines] == [("a", "Ana won"), ("b", None), ("c", "Bo won")]
    assert [example.id for example in load_examples(path)] == ["a", "c"]


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("question;answer\nWho won?;Ana\n", "no context column"),
        ("question,context,answer\nWho won?, ,Ana\n", "context is blank"),
        ('{"question": "Who won?", "answer": "Ana", "answer_start": 4}', "no context column"),
        ('{"question": ["Who won?"], "answer": ["Ana"]}', None),
    ],
)
def test_missing_context_requires_pairs_only(tmp_path, text, expected_error):
    path = tmp_path / "pairs"
    path.write_text(text)
    (example,) = load_examples(path, format="json" if text[0] == "{" else None, pairs_only=True)
    assert (example.question, example.answers[0].texts) == ("Who won?", ("Ana",))
    with pytest.raises(QarrError, match=expected_error):
        load_examples(path)


@pytest.mark.parametrize(
    "arguments", [[], ["Who won?"], ["Who won?", "Ana", "--data", "sample"], [" ", "Ana"], ["Who?", ""]]
)
def test_command_rejects_invalid_arguments(run_cli, arguments):
    completed = run_cli("rewrite", *arguments)
    assert completed.returncode == 2
    assert "question and its answer" in completed.stderr
