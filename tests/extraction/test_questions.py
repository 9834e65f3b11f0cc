from pathlib import Path

import openpyxl
import pytest

from qarr import QarrError
from qarr.extraction.questions import Question, load_questions

TENANT, RENT = "Who is the tenant?", "What is the rent, per month, in €?"
UNNAMED, NAMED = [Question(TENANT), Question(RENT)], [Question(TENANT, "tenant"), Question(RENT, "rent")]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("q.txt", f"{TENANT}\n{RENT}", UNNAMED),
        ("q.txt", f"\r\n  {TENANT} \r\n\r\n{RENT}\r\n{TENANT.upper()}\r\n", UNNAMED),
        ("q.txt", f"{TENANT}\r{RENT}\r", UNNAMED),
        ("q.md", f"1. {TENANT}\n- {RENT}\n", UNNAMED),
        ("q.txt", f"Questions:\n1. {TENANT}\n2. {RENT}\n", UNNAMED),
        ("q.txt", f'{TENANT}\r\n"{RENT}"\r\n', UNNAMED),
        ("q.txt", "Is there a claim, question, or dispute?", [Question("Is there a claim, question, or dispute?")]),
        ("q.csv", f"question\n{TENANT}\n{RENT}\n", UNNAMED),
        ("q.csv", f'question\n{TENANT}\n"{RENT}"\n', UNNAMED),
        ("q.csv", f'{TENANT}\n"{RENT}"\n', UNNAMED),
        ("q.csv", f"{TENANT}\n{RENT}\n", UNNAMED),
        ("q.csv", f'field,question\ntenant,{TENANT}\n,\nrent,"{RENT}"\n', NAMED),
        ("q.csv", f'field, question\ntenant, {TENANT}\nrent, "{RENT}"\n', NAMED),
        ("q.csv", f"sep=;\nLease review;;\n\nQuestion;Field_Name;Notes\n{TENANT};tenant;\n{RENT};rent;ask\n", NAMED),
        ("q.csv", f'tenant,{TENANT}\nrent,"{RENT}"\n', NAMED),
        ("q.csv", f"tenant;{TENANT}\nrent;{RENT}\n", NAMED),
        ("q.txt", f"field\tquestion\r\ntenant\t{TENANT}\r\nfield\tquestion\r\nrent\t{RENT}\r\n", NAMED),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(name, text, expected, encoding):
    Path(name).write_text(text, encoding=encoding, newline="")
    assert load_questions(name) == expected


def test_workbook_is_read_from_the_sheet_that_has_questions():
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = "Notes"
    sheet = workbook.create_sheet()
    for values in [["Lease review"], [], [None, "Field", "Question"], [None, "tenant", TENANT], [None, "rent", RENT]]:
        sheet.append(values)
    workbook.save("q.xlsx")
    assert load_questions("q.xlsx") == NAMED


def test_list_and_mapping():
    assert load_questions([TENANT, "", RENT, TENANT]) == UNNAMED
    assert load_questions({"tenant": TENANT, "rent": RENT}) == NAMED


@pytest.mark.parametrize(
    ("name", "text", "expected_message"),
    [
        ("q.txt", "\n \n", "contains no question"),
        ("q.csv", "", "contains no question"),
        ("q.csv", "Feld,Frage\nMieter,Wer ist der Mieter?\n", "no column named question"),
        ("q.csv", f"field,question\nrent,{RENT}\n", "row 2: 4 cells under a header of 2"),
        ("q.csv", f'field,question\nrent,"{RENT}\n', "row 2: a quoted cell is not closed"),
        ("q.csv", "field,question\nrent,\n", "row 2: the field 'rent' has no question"),
        (
            "q.csv",
            "field,question\nrent,How much?\nRent,When?\n",
            "row 3: the field 'Rent' has another question in row 2",
        ),
        ("q.json", '["Who?"]', "can't be read from .json files"),
        ("q.xlsx", "text", "not a valid xlsx workbook"),
    ],
)
def test_invalid_file_is_explained(name, text, expected_message):
    Path(name).write_text(text, encoding="utf-8")
    with pytest.raises(QarrError, match=expected_message):
        load_questions(name)


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        (TENANT, "is not a file"),
        ("q.txt", "no such file"),
        ([TENANT, 3], "index 1: .* must be strings"),
        (None, "got NoneType"),
    ],
)
def test_invalid_argument_is_explained(source, expected_message):
    with pytest.raises(QarrError, match=expected_message):
        load_questions(source)
