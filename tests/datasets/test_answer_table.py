import csv
import io
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qarr import QarrError, Span
from qarr.datasets import load_examples
from qarr.datasets.summary import summarize_examples
from qarr.documents import Document
from qarr.extraction.rows import AnswerRow, locate_span, write_table
from qarr.text.spreadsheet import GENERATED_EVIDENCE

LEASE = (
    "This lease is made on March 3, 2021 between Harbour Estates and O’Neil & Sons.\n"
    "The rent is $1,500.00 a month, and rises by 5% a year. Notice is 30 days, or 60 days in winter.\n"
    "The keys to the 'Boathouse' are number 007. The deposit is held for 60 days by the\nNorthern Bank.\n"
)


def build_row(question, answer, **cells):
    start = LEASE.index(answer) if answer else None
    end = start + len(answer) if answer else None
    page, evidence = locate_span(Document("lease", LEASE), start, end)
    return replace(AnswerRow("leases/a.txt", question, answer, 0.75, page, start, end, evidence), **cells)


def correct_row(row, answer):
    return replace(row, answer=answer)


ROWS = [
    build_row("Date?", "March 3, 2021", checked="x"),
    correct_row(build_row("Tenant?", "Harbour Estates"), "o'neil &  sons"),
    build_row("Rent?", "$1,500.00"),
    correct_row(build_row("Winter notice?", "30 days"), "60 days"),
    correct_row(build_row("Pets?", "keys"), ""),
    build_row("Parking?", "", checked="Yes"),
    build_row("Garden?", ""),
    correct_row(build_row("Bank?", ""), "the Northern Bank"),
    build_row("Keys?", "007", checked="✓"),
    build_row("Building?", "'Boathouse'"),
]
EXPECTED = {
    "Date?": "March 3, 2021",
    "Tenant?": "O’Neil & Sons",
    "Winter notice?": "60 days",
    "Pets?": None,
    "Parking?": None,
    "Bank?": "the\nNorthern Bank",
    "Keys?": "007",
}


@pytest.fixture
def write_rows(write, tmp_path):
    write("leases/a.txt", LEASE)

    def write_rows(rows, name="answers.csv", **options):
        write_table(rows, tmp_path / name, **options)
        return tmp_path / name

    return write_rows


def get_answers(examples):
    return {example.question: example.answers[0].texts[0] if example.answers else None for example in examples}


def edit_csv(path, edit_rows, **dialect):
    header, *rows = csv.reader(io.StringIO(path.read_text(encoding="utf-8-sig")))
    rows = edit_rows([dict(zip(header, row, strict=True)) for row in rows])
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.mark.parametrize("name", ["answers.csv", "answers.tsv", "answers.xlsx", "answers.jsonl"])
def test_checked_and_corrected_rows_are_labels(write_rows, name):
    examples = load_examples(write_rows(ROWS, name))
    assert get_answers(examples) == EXPECTED
    assert examples[2].answers[0].spans[0].start == LEASE.index("60 days")
    assert (examples.format, examples.metric, examples[0].context) == ("answer-table", "squad2", LEASE)
    assert summarize_examples(examples).notes == {
        "confirmed answer": ["1", "6", "9"],
        "corrected answer": ["2", "4", "5", "8"],
        "skipped: unchecked prediction": ["3", "7", "10"],
    }


def test_table_survives_a_spreadsheet_of_another_locale(write_rows):
    def edit_rows(rows):
        rows = [{**row, "confidence": "0,75", "start": row["start"] and row["start"] + ",00"} for row in rows]
        rows = [{**row, "checked": row["checked"] and "WAHR", "paragraph": "2; 3"} for row in rows]
        return [dict(reversed(row.items())) for row in sorted(rows, key=lambda row: row["question"])]

    assert get_answers(load_examples(edit_csv(write_rows(ROWS), edit_rows, delimiter=";"))) == EXPECTED


@pytest.mark.parametrize(
    ("deleted_columns", "lost_questions"),
    [
        ("confidence page", []),
        ("evidence", []),
        ("confidence evidence", []),
        ("checked", ["Date?", "Parking?", "Keys?"]),
        ("start end", ["Tenant?", "Winter notice?"]),  # Their new answers are in the evidence, like predictions.
    ],
)
def test_deleting_columns_never_turns_a_prediction_into_a_label(write_rows, deleted_columns, lost_questions):
    def edit_rows(rows):
        return [{name: cell for name, cell in row.items() if name not in deleted_columns.split()} for row in rows]

    expected = {question: answer for question, answer in EXPECTED.items() if question not in lost_questions}
    assert get_answers(load_examples(edit_csv(write_rows(ROWS), edit_rows))) == expected


@pytest.mark.parametrize(
    ("prediction", "cell"),
    [("March 3, 2021", "03/03/21"), ("$1,500.00", "$1,500"), ("5%", "5,00%"), ("007", "7"), ("O’Neil", "O?Neil")],
)
def test_reformatted_prediction_is_not_a_correction(write_rows, prediction, cell):
    row = correct_row(build_row("A?", prediction), cell)
    examples = load_examples(write_rows([row, replace(row, question="B?", checked="x")]))
    assert get_answers(examples) == {"B?": prediction}


@pytest.mark.parametrize(("cell", "expected"), [("$18,000.00", {}), ("30 days", {"A?": "30 days"}), ("", {"A?": None})])
def test_generated_answer_is_a_label_only_if_it_is_changed(write_rows, cell, expected):
    row = build_row("A?", "", evidence=f"{GENERATED_EVIDENCE}$18,000")
    examples = load_examples(write_rows([ROWS[0], correct_row(row, cell)]))
    assert get_answers(examples) == {"Date?": "March 3, 2021", **expected}


def test_truncated_prediction_is_not_a_correction(write_rows, write):
    write("long.txt", text := "Long text. " * 3000 + "End")
    row = AnswerRow("long.txt", "A?", text, 0.75, None, 0, len(text), text)
    assert len(load_examples(write_rows([ROWS[0], row]))) == 1


@pytest.mark.parametrize("unchanged_rows", [[], [ROWS[2], ROWS[6]]])
def test_corrections_without_a_checked_row_get_a_warning(write_rows, caplog, unchanged_rows):
    load_examples(write_rows([ROWS[1], ROWS[3], *unchanged_rows]))
    (record,) = caplog.records
    assert (record.levelname, "2 corrected and 0 confirmed" in record.message) == ("WARNING", True)
    assert f"unchanged and unchecked: {len(unchanged_rows)}.\nEvery label is therefore a mistake" in record.message


def test_unchecked_rows_are_counted(write_rows, caplog):
    caplog.set_level("INFO", "qarr")
    load_examples(write_rows(ROWS))
    assert caplog.messages[-1].endswith("unchanged and unchecked: 3.")


def test_list_prediction_is_not_a_correction(write_rows):
    row = correct_row(build_row("A?", "Harbour Estates"), "Harbour Estates; O’Neil & Sons")
    (example,) = load_examples(write_rows([row, replace(row, question="B?", checked="x")]))
    assert (example.question, example.answers[0].texts) == ("B?", ("Harbour Estates", "O’Neil & Sons"))


@settings(max_examples=25, deadline=None)
@given(st.integers(1, 400))
def test_changed_document_gives_the_same_labels(tmp_path_factory, shift):
    directory = tmp_path_factory.mktemp("shift")
    (directory / "leases").mkdir()
    (directory / "leases/a.txt").write_text(("a b c. " * 60)[: shift - 1] + "\n" + LEASE, encoding="utf-8")
    write_table([row for row in ROWS if row.question != "Winter notice?"], directory / "answers.csv")
    examples = load_examples(directory / "answers.csv")
    assert get_answers(examples) == {key: value for key, value in EXPECTED.items() if key != "Winter notice?"}
    assert examples[0].answers[0].spans[0].start == LEASE.index("March") + shift


def test_evidence_selects_the_occurrence_in_a_changed_document(write_rows, write):
    start = LEASE.rindex("60 days")
    _, evidence = locate_span(Document("lease", LEASE), start, start + 7)
    path = write_rows([build_row("Deposit?", "60 days", start=start, end=start + 7, evidence=evidence, checked="x")])
    write("leases/a.txt", "x" * 80 + "\n" + LEASE)
    assert load_examples(path)[0].answers[0].spans == (Span("60 days", start + 81, start + 88),)


def test_answer_that_is_not_in_the_document_is_reported(write_rows, caplog):
    examples = load_examples(write_rows([ROWS[0], correct_row(ROWS[2], "two thousand")], "answers.xlsx"))
    assert not examples[1].answers[0].is_located
    assert "answers.xlsx, sheet" in caplog.text
    assert "row 3: the answer 'two thousand' is not in the document" in caplog.text


def test_every_row_keeps_predictions_as_unlabelled(write_rows):
    assert [example.answers for example in load_examples(write_rows([ROWS[2]]), every_row=True)] == [None]


def test_totals_row_is_ignored(write_rows):
    assert get_answers(load_examples(write_rows([*ROWS, AnswerRow("Total", "", "", 7.5, None, 900, 990)]))) == EXPECTED


def test_unknown_mark_is_reported_and_unchecked(write_rows, caplog):
    assert len(load_examples(write_rows([ROWS[0], replace(ROWS[2], checked="maybe")]))) == 1
    assert "line 3: checked is 'maybe'" in caplog.text


def test_table_without_labels_explains_how_to_mark_rows(write_rows):
    with pytest.raises(QarrError, match=r"answers\.csv has no labels: its 2 rows .*\nType x in the checked column"):
        load_examples(write_rows([ROWS[2], ROWS[6]]))


@pytest.mark.parametrize("name", ["answers.csv", "answers.xlsx", "answers.jsonl"])
def test_wide_table_is_refused(write_rows, name):
    with pytest.raises(QarrError, match="long form"):
        load_examples(write_rows(ROWS, name, wide=True))


def test_missing_document_matters_only_for_a_label(write_rows):
    rows = [ROWS[0], replace(ROWS[2], document="gone.txt")]
    assert len(load_examples(write_rows(rows))) == 1
    path = write_rows([*rows, replace(ROWS[0], document="gone.txt")])
    with pytest.raises(QarrError, match=r"answers\.csv, line 4: the document gone\.txt is not found .*--documents"):
        load_examples(path)
    assert len(load_examples(path, lenient=True)) == 1
