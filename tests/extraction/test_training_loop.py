"""The whole path: extract, correct a spreadsheet, train, and extract again."""

import json
import re

import openpyxl
from answer_tables import TableFile

import qarr
from qarr.documents import load_document

# What the user would type, for each of the four sample questions that every lease answers.
ANSWER_PATTERNS = {
    "Who is the tenant?": r"(?:the tenant,|The tenant is|, to|Eastport, to) ((?:Dr\. )?[A-Z]\w+(?: [A-Z]\w+)+)",
    "Who is the landlord?": r"(Hartwell|Eleanor|Samir|Port Ansel|Norwood Estates|Fenwick Tower|Thomas|Harbor View)",
    "How much is the monthly rent?": r"monthly rent \w+ (\$[\d,]+\d)",
    "When does the lease begin?": r"begins on (\w+ \d+, \d+)",
}


def test_corrected_spreadsheet_trains_a_model_that_extracts_again(run_cli, get_tiny_model_directory):
    base_model = get_tiny_model_directory("roberta")
    extract_command = ("extract", "--questions", "questions.txt", "leases/", "--out", "answers.xlsx", "--json")
    assert run_cli("sample").returncode == 0
    assert run_cli(*extract_command, "--model", base_model).returncode == 0

    workbook, corrections = openpyxl.load_workbook("answers.xlsx"), {}
    for index, (document, question, answer, *_) in enumerate(workbook.active.iter_rows(min_row=2)):
        if pattern := ANSWER_PATTERNS.get(question.value):
            answer.value = corrections[index] = re.search(pattern, load_document(document.value).text)[1]
    workbook.save("answers.xlsx")
    labels = qarr.load_examples("answers.xlsx")
    assert [example.answers[0].spans[0].text for example in labels] == list(corrections.values())
    assert len(labels) == 32

    training = run_cli("train", "--data", "answers.xlsx", "--model", base_model, "--time", "0.1", "--out", "my-model")
    assert training.returncode == 0, training.stderr

    summary = json.loads(run_cli(*extract_command, "--model", "my-model").stdout)
    assert (summary["rows"], summary["computed"], summary["edited"], summary["stale"]) == (48, 48, 32, 0)
    rows = TableFile("answers.xlsx").read_rows()
    assert {index: rows[index]["answer"] for index in corrections} == corrections
    run_cli(*extract_command, "--model", "my-model", "--out", "fresh.xlsx")
    for index, fresh_row in enumerate(TableFile("fresh.xlsx").read_rows()):
        assert index in corrections or rows[index] == fresh_row
