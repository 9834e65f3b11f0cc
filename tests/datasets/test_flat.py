import csv
import datetime
import gzip
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from qarr import Answer, QarrError, Span
from qarr.datasets import load_examples

HEADER = ["id", "question", "context", "answer"]
ANSWER_TEXTS = ["007", "1.50", "NA", "None", "2019", "Muñoz"]
ROWS = [
    [f"q{n}", "What is it?", f'He said "yes; no",\nthen {answer}.', answer] for n, answer in enumerate(ANSWER_TEXTS)
]
DICTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def format_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def build_workbook(*sheets, number_format=None):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
        if number_format:
            sheet["D2"].number_format = number_format
    workbook.save(content)
    return content.getvalue()


def build_parquet(rows):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), content)
    return content.getvalue()


CSV = format_csv([HEADER, *ROWS])
FILE_VARIANTS = {
    "csv": CSV,
    "byte-order mark": "\ufeff" + CSV,
    "windows line ends": CSV.replace("\n", "\r\n"),
    "semicolons": format_csv([HEADER, *ROWS], delimiter=";"),
    "excel's separator hint": "sep=;\n" + format_csv([HEADER, *ROWS], delimiter=";"),
    "tabs": format_csv([HEADER, *ROWS], delimiter="\t"),
    "all quoted": format_csv([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "spaces after commas": "\n".join(
        ", ".join(format_csv([[cell]]).strip() for cell in row) for row in [HEADER, *ROWS]
    ),
    "header spelling": format_csv([[" ID", "Question ", "Passage", "ANSWER"], *ROWS]),
    "title and empty rows": format_csv([["[Draft] Questions, 2024"], [], HEADER, [""] * 4, *ROWS, []]),
    "index column": format_csv([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
    "joined files": format_csv([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "code fence": f"```csv\n{CSV}```\n",
    "gzip": gzip.compress(CSV.encode(), mtime=0),
    "json": DICTS,
    "json under a key": {"version": 1, "data": DICTS},
    "json by id": {row["id"]: {key: row[key] for key in HEADER[1:]} for row in DICTS},
    "json by column": {key: [row[key] for row in DICTS] for key in HEADER},
    "json from pandas": {key: dict(enumerate(row[key] for row in DICTS)) for key in HEADER},
    "json lines": "\r\n\r\n".join(map(json.dumps, DICTS)),
    "json numbers": json.dumps(DICTS).replace('"1.50"', "1.50").replace('"2019"', "2019"),
    "xlsx": build_workbook([["Read me"]], [["Questions"], [], HEADER, *ROWS]),
    "parquet": build_parquet(DICTS),
    "gzipped parquet": gzip.compress(build_parquet(DICTS)),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_every_file_variant_loads_the_same_examples(write, variant):
    examples = load_examples(write("no-suffix", FILE_VARIANTS[variant]))
    assert [[example.id, example.question, example.context, *example.references[0]] for example in examples] == ROWS
    assert [example.answers[0].spans for example in examples] == [
        (Span(text, 24, 24 + len(text)),) for text in ANSWER_TEXTS
    ]
    assert (examples.metric, examples.notes) == ("squad", ())


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_detected_or_named(write, encoding):
    path = write("a.csv", CSV.encode(encoding))
    with pytest.raises(QarrError, match=r"a\.csv, line \d+: .*--encoding"):
        load_examples(path, encoding="utf-8")
    assert load_examples(path) == load_examples(path, encoding=encoding) == load_examples(DICTS)


@pytest.mark.parametrize(
    ("value", "number_format", "expected_text"),
    [
        (2019, "General", "2019"),
        (0.1 + 0.2, "General", "0.3"),
        (7, "000", "007"),
        (1.5, "0.00", "1.50"),
        (0.45, "0%", "45%"),
        (1204, "#,##0", "1,204"),
        (3.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "$3.50"),
        (3.5, "#,##0.00\\ [$€-407]", "3.50 €"),
        (datetime.date(1911, 3, 5), "[$-409]mmmm\\ d\\,\\ yyyy;@", "March 5, 1911"),
        (datetime.date(1911, 3, 5), "mm-dd-yy", "1911-03-05"),
        (datetime.date(1911, 3, 5), "dd.mm.yyyy", "05.03.1911"),
        (datetime.date(1911, 3, 5), 'd\\. "Sym." yyyy', "5. Sym. 1911"),
        (datetime.date(1811, 3, 5), "d mmmm yyyy", "5 March 1811"),
        (1.5, "[$-409]0.00", "1.50"),
        (datetime.time(9, 30, 59), "h:mm", "9:30"),
        (datetime.time(13, 30), "h:mm AM/PM", "1:30 PM"),
        (datetime.time(0, 3, 59), "mm:ss", "03:59"),
        (datetime.timedelta(hours=26, minutes=5), "[h]:mm", "26:05"),
        (-1204, "#,##0_);(#,##0)", "(1,204)"),
        (1500000, '0.0,,"M"', "1.5M"),
        (1.5, "# ?/?", "1 1/2"),
    ],
)
def test_xlsx_cell_is_read_as_displayed(write, value, number_format, expected_text):
    path = write("a.xlsx", build_workbook([HEADER, ["q", "What?", "Text.", value]], number_format=number_format))
    assert load_examples(path)[0].references == ((expected_text,),)


def test_a_second_sheet_of_questions_is_not_dropped_silently(write, caplog):
    assert len(load_examples(write("a.xlsx", build_workbook([HEADER, ROWS[0]], [HEADER, *ROWS])))) == 1
    assert "reading the sheet 'Sheet1' only, and not 'Sheet2'" in caplog.text


def test_tsv_may_have_no_quoting(write):
    path = write("a.tsv", 'question\tcontext\tanswer\nWho?\t"Emma" is by Austen.\tAusten\n')
    assert load_examples(path)[0].context == '"Emma" is by Austen.'


def test_four_label_kinds_are_distinguished(write):
    header = ["question", "context", "answer", "answers", "answer_spans", "unanswerable"]
    labels = [
        ["", '["Oslo", "Bergen"]', "", ""],
        ["", "['Oslo', 'Bergen']", "", ""],
        ["", "", '["Oslo", "Bergen"]', ""],
        ["", '[["Oslo", "Bergen"], "both"]', "", "no"],
        ["", "[]", "", ""],
        ["", "", "", "TRUE"],
        ["", "", "", ""],
        ["[1]", "", "", ""],
    ]
    examples = load_examples(
        write("a.csv", format_csv([header, *(["Which?", "Oslo, Bergen [1]", *row] for row in labels)]))
    )
    assert [example.answers and [answer.texts for answer in example.answers] for example in examples] == [
        [("Oslo",), ("Bergen",)],
        [("Oslo",), ("Bergen",)],
        [("Oslo", "Bergen")],
        [("Oslo", "Bergen"), ("both",)],
        (),
        (),
        None,
        [("[1]",)],
    ]
    assert [(issue.id, issue.reason) for issue in examples.notes] == [("7", "blank answer, read as unlabelled")]


@pytest.mark.parametrize(
    ("label", "metric"),
    [({"answer": "a"}, "squad"), ({"answers": []}, "squad2"), ({"answer_spans": ["a", "b"]}, "drop")],
)
def test_metric_is_inferred_from_labels(label, metric):
    assert load_examples([{"question": "Which?", "context": "a b", **label}]).metric == metric


def test_free_form_answer_kind_is_kept_without_a_note(write):
    examples = load_examples(write("a.csv", "question,context,answer,answer_kind\nWhy?,Ada won.,She was fast,text\n"))
    assert examples[0].answers == (Answer((Span("She was fast"),), "text"),)
    assert (examples.metric, examples.notes) == ("squad", ())


def test_columns_can_be_named(write):
    path = write("a.csv", "id,query_text,context,answer,gold\n1,Who?,Ada and Bo.,Bo,Ada\n")
    with pytest.raises(QarrError, match=r"no question column \(found: id, query_text, .*\n.*--columns question="):
        load_examples(path)
    for columns in ("question=Query Text, answer=gold", {"question": "query_text", "answers": "gold"}):
        assert load_examples(path, columns=columns)[0].references == (("Ada",),)


VALID_LINE = '{"question": "Who?", "context": "Ada did."}\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,question,context\n1,Who?,"Two\nlines"\n2,Who?, \n', "line 4: context is blank"),
        (VALID_LINE + '{"question": " ", "context": "Ada."}', "line 2: question is blank"),
        (VALID_LINE + '{"question": "Who?"}', "line 2: context is missing"),
        ("id,question,context\na,Who?,Ada\na,Why?,Ada\n", r"line 3: the id 'a' is repeated \(first at line 2\)"),
        (VALID_LINE * 6 + '{"question": oops}\n' + VALID_LINE, "line 7, column 14: broken JSON at 'oops}'"),
        (VALID_LINE * 6 + '{"question": "Who?",\n' + VALID_LINE, "line 7: broken JSON"),
        (
            VALID_LINE + '{"question": ["Who?"], "context": "Ada."}',
            "line 2: question should be a string, but is a list",
        ),
        (
            VALID_LINE + '{"question": "\\ud83d?", "context": "Ada."}',
            "line 2: question contains the unpaired surrogate",
        ),
        ("question,context,answer\nWho?,Ada, Bo,Ada\n", "line 2: 4 cells under a header of 3"),
        ('question,context\nWho?,"Ada\nWhy?,Bo\n', "line 2: a quoted cell is not closed"),
        ("question,context,answers\nWho?,Ada,['Ada' Bo]\n", "line 2: answers looks like a list"),
        ("question,context,answer,unanswerable\nWho?,Ada,Ada,yes\n", "line 2: .*marked unanswerable, but has"),
        ("question,context,Question\nWho?,Ada,Why?\n", "has 2 question columns"),
        ("question,context\n", "contains no questions"),
        (" \n", "is empty"),
        (gzip.compress(VALID_LINE.encode(), mtime=0)[:-9], "damaged or incomplete gzip"),
    ],
)
def test_invalid_input_error_names_file_location_and_cause(write, run_cli, content, message):
    path = write("mine.data", content)
    with pytest.raises(QarrError, match=rf"mine\.data.*{message}") as error:
        load_examples(path)
    result = run_cli("inspect", path)
    assert (result.returncode, result.stdout, result.stderr) == (2, "", f"Error: {error.value}\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "yaml"}, "no format 'yaml'. Choose from drop"),
        ({"format": "mrqa"}, "line 2: qas is missing"),
        ({"encoding": "klingon"}, "--encoding klingon is not"),
        ({"columns": "question"}, "should look like"),
        ({"columns": "title=id"}, "'title', which is not a field"),
        ({"columns": "question=ask"}, "no column 'ask'"),
    ],
)
def test_invalid_option_error_names_the_cause(write, options, message):
    with pytest.raises(QarrError, match=message):
        load_examples(write("a.csv", CSV), **options)
