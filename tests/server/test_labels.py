import csv
import errno
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from tempfile import mkdtemp

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from serving import RENT, TENANT, TEXTS, get_document_id, list_labels, post_label

import qarr
from qarr.extraction.rows import AnswerRow, write_table
from qarr.server.ordering import order_pairs
from qarr.server.runner import open_labels

FORMATS = ["csv", "tsv", "xlsx", "jsonl"]


def read_rows(path="labels.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(rows, delimiter=","):
    with Path("labels.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def load_answers(path="labels.csv"):
    return ["".join(text for answer in item.answers for text in answer.texts) for item in qarr.load_examples(path)]


def get_notices(client):
    return " ".join(notice["message"] for notice in client.get("/api/status").json()["notices"])


def undo_change(client, response):
    return client.post("/api/labels/undo", json={"change": response.json()["change"]})


@pytest.mark.parametrize("extension", FORMATS)
def test_labels_load_as_training_data_from_any_directory(start_client, monkeypatch, extension):
    Path("work").mkdir()
    path = Path("work", f"labels.{extension}").absolute()
    client = start_client(path)
    answers = ["Berg.\r\nThe 😀", "=1+1", "007", "<script>", ""]
    for index, answer in enumerate(answers):
        assert post_label(client, "oslo.txt", f"={index}?", answer).json()["label"]["answer"] == answer
    assert list_labels(start_client(path)) == {("oslo.txt", f"={i}?"): answer for i, answer in enumerate(answers)}
    monkeypatch.chdir(path.anchor)
    assert load_answers(path) == answers


@pytest.mark.parametrize("extension", FORMATS)
def test_change_delete_and_undo(start_client, extension):
    client = start_client(path := f"labels.{extension}")
    first = post_label(client, "lyon.txt", TENANT, "Luc")
    second = post_label(client, "lyon.txt", TENANT, " Luc Roy", first.json()["label"]["version"])
    label = second.json()["label"]
    deletion = client.post(
        "/api/labels/delete", json={key: label[key] for key in ("document_id", "question", "version")}
    )
    assert undo_change(client, first).status_code == 409
    client = start_client(path)
    assert list_labels(client) == {}
    assert undo_change(client, deletion).json()["label"]["answer"] == "Luc Roy"
    assert undo_change(client, second).json()["label"]["answer"] == "Luc"
    assert undo_change(client, first).json()["label"] is None
    post_label(client, "oslo.txt", TENANT, "Ada")
    assert load_answers(path) == ["Ada"]


def test_conflict_is_reported_and_a_retry_is_not(start_client):
    client = start_client()
    post_label(client, "lyon.txt", TENANT, "Luc")
    assert post_label(client, "lyon.txt", TENANT, "Luc").status_code == 200
    conflict = post_label(client, "lyon.txt", TENANT, "Roy")
    assert (conflict.status_code, conflict.json()["label"]["answer"]) == (409, "Luc")
    write_rows([read_rows()[0] | {"answer": "luc roy"}])
    conflict = post_label(client, "lyon.txt", TENANT, "Roy", conflict.json()["label"]["version"])
    assert (conflict.status_code, conflict.json()["label"]["answer"]) == (409, "Luc Roy")
    assert post_label(client, "lyon.txt", TENANT, "Roy", conflict.json()["label"]["version"]).status_code == 200


@pytest.mark.parametrize(("start", "end", "field"), [(0, 999, "end"), (5, 5, "end"), (3, 4, "start"), (0, None, "end")])
def test_invalid_span_is_rejected(start_client, start, end, field):
    client = start_client()
    body = {"document_id": get_document_id(client, "lyon.txt"), "question": TENANT, "start": start, "end": end}
    response = client.post("/api/labels", json=body)
    assert (response.status_code, response.json()["error"]["field"]) == (422, field)


def test_two_servers_share_a_file(start_client):
    clients, pairs = [start_client(), start_client()], list(product(TEXTS, ["A?", "B?", "C?", "D?"]))
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda index: post_label(clients[index % 2], *pairs[index], "tenant"), range(len(pairs))))
    assert list_labels(clients[0]) == list_labels(clients[1]) == dict.fromkeys(pairs, "tenant")
    assert len(read_rows()) == len(pairs)


@pytest.mark.parametrize("is_restarted", [False, True])
def test_stale_copy_keeps_its_edits_and_the_newer_labels(start_client, is_restarted):
    client = start_client()
    post_label(client, "oslo.txt", RENT, "007")
    post_label(client, "oslo.txt", TENANT, "Ada")
    version = post_label(client, "lyon.txt", TENANT, "Luc").json()["label"]["version"]
    _, edited_row, unedited_row = (row | {"note": "mine"} for row in read_rows())
    post_label(client, "lyon.txt", TENANT, "Luc Roy", version)
    post_label(client, "łódź.txt", TENANT, "")
    for _ in range(2):  # The spreadsheet does not reload, so each save is stale.
        write_rows([edited_row | {"answer": "Ada Berg"}, unedited_row], ";")
        client = start_client() if is_restarted else client
        assert "restored" in get_notices(client)
        assert load_answers() == ["Ada Berg", "Luc Roy", ""]
        assert Path("labels.csv").read_text("utf-8").count(";mine") == 2


def test_edit_of_a_row_that_the_page_also_changed_is_kept_and_reported(start_client):
    client = start_client()
    version = post_label(client, "lyon.txt", TENANT, "Luc").json()["label"]["version"]
    [row] = read_rows()
    post_label(client, "lyon.txt", TENANT, "Roy", version)
    write_rows([row | {"answer": "Luc Roy"}])
    assert list_labels(client) == {("lyon.txt", TENANT): "Luc Roy"}
    assert "It replaces 'Roy'" in get_notices(client)


@pytest.mark.parametrize("is_restarted", [False, True])
def test_rows_that_a_spreadsheet_deletes_stay_deleted(start_client, is_restarted):
    client = start_client()
    for name in TEXTS:
        post_label(client, name, TENANT, "tenant")
    write_rows(read_rows()[:1])
    client = start_client() if is_restarted else client
    assert (list_labels(client), get_notices(client)) == ({("oslo.txt", TENANT): "tenant"}, "")
    post_label(client, "lyon.txt", RENT, "900")
    assert load_answers() == ["tenant", "900"]


def test_deleted_file_is_restored_despite_a_torn_journal_line(start_client):
    post_label(start_client(), "lyon.txt", TENANT, "Luc")
    with Path("labels.csv.journal").open("a") as journal:
        journal.write('{"revision": "r1", "docu')
    post_label(start_client(), "oslo.txt", TENANT, "Ada")
    Path("labels.csv").unlink()
    start_client()
    assert load_answers() == ["Luc", "Ada"]


def test_new_extraction_over_the_file_does_not_replace_a_label(start_client):
    client = start_client()
    post_label(client, "lyon.txt", TENANT, "Luc")
    write_table([AnswerRow("leases/lyon.txt", TENANT, "The", 0.25, None, 0, 3, "The tenant")], "labels.csv")
    assert list_labels(client) == {("lyon.txt", TENANT): "Luc"}


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.sampled_from([TENANT, RENT]), st.sampled_from(["The", "is", "", "delete", "undo"]))),
    st.data(),
)
def test_no_earlier_copy_of_the_file_reverts_a_change(documents, monkeypatch, operations, data):
    monkeypatch.setattr("qarr.server.labels._DEBOUNCE_SECONDS", 0)
    path = Path(mkdtemp(dir="."), "labels.csv")
    store, catalog = open_labels(path, documents)
    document_id, copies, revision = catalog.get_id("leases/lyon.txt"), [b""], None
    for question, operation in operations:
        label = store.read_state().labels.get(pair := (document_id, question))
        if operation == "undo" and revision:
            revision = store.undo_change(revision)[1]
        elif operation == "delete" and label:
            revision = store.delete_label(pair, label.version)
        else:
            start = TEXTS["lyon.txt"].find(operation or "absent")
            span = qarr.Span(operation, start, start + len(operation)) if start >= 0 else None
            revision = store.save_label(pair, span, label and label.version)
        copies.append(path.read_bytes())
    expected = store.read_state().labels
    path.write_bytes(data.draw(st.sampled_from(copies)))
    assert open_labels(path, documents)[0].read_state().labels == expected


def test_damaged_file_is_not_overwritten(start_client):
    client = start_client()
    post_label(client, "lyon.txt", TENANT, "Luc")
    content = Path("labels.csv").read_bytes()
    Path("labels.csv").write_bytes(content + b'"open')
    response = post_label(client, "oslo.txt", TENANT, "Ada")
    assert (response.status_code, "quoted cell" in response.json()["error"]["message"]) == (409, True)
    assert Path("labels.csv").read_bytes() == content + b'"open'
    assert len(list_labels(client)) == 1
    Path("labels.csv").write_bytes(content)
    assert post_label(client, "oslo.txt", TENANT, "Ada").json()["label_count"] == 2


def test_locked_file_is_written_later(start_client, monkeypatch):
    def deny_replace(*args):
        raise PermissionError(13, "Permission denied")

    client = start_client()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", deny_replace)
        assert post_label(client, "lyon.txt", TENANT, "Luc").status_code == 200
        assert get_notices(client).count("Permission denied") == 1
    client.get("/api/status")
    assert load_answers() == ["Luc"]


@pytest.mark.parametrize("read_only_name", [".", "labels.csv"])
def test_read_only_labels_are_served_and_not_changed(start_client, monkeypatch, read_only_name):
    post_label(start_client(), "lyon.txt", TENANT, "Luc")
    monkeypatch.setattr(os, "access", lambda path, mode: path != Path(read_only_name).resolve())  # Root ignores modes.
    client = start_client()
    assert "read-only" in get_notices(client)
    response = post_label(client, "oslo.txt", TENANT, "Ada")
    assert (response.status_code, "read-only" in response.json()["error"]["message"]) == (409, True)
    assert (list_labels(client), load_answers()) == ({("lyon.txt", TENANT): "Luc"}, ["Luc"])


def test_saving_resumes_after_a_temporary_read_error(start_client, monkeypatch):
    def deny_read(*args):
        raise qarr.QarrError("Permission denied.")

    client = start_client()
    post_label(client, "lyon.txt", TENANT, "Luc")
    write_rows(read_rows())
    with monkeypatch.context() as patch:
        patch.setattr("qarr.server.labels.LabelTable", deny_read)
        assert [post_label(client, "oslo.txt", TENANT, "Ada").status_code for _ in range(2)] == [409, 409]
    assert post_label(client, "oslo.txt", TENANT, "Ada").json()["label_count"] == 2
    assert get_notices(client).count("Permission denied") == 1


def test_label_is_not_acknowledged_on_a_full_disk(start_client, monkeypatch):
    def write_partial_line(*paths):
        os.truncate("labels.csv.journal", Path("labels.csv.journal").stat().st_size - 20)
        raise OSError(errno.ENOSPC, "No space left on device")

    client = start_client()
    post_label(client, "lyon.txt", TENANT, "Luc")
    with monkeypatch.context() as patch:
        patch.setattr("qarr.server.journal.sync_paths", write_partial_line)
        response = post_label(client, "oslo.txt", TENANT, "Ada")
    assert (response.status_code, "No space left" in response.json()["error"]["message"]) == (500, True)
    post_label(client, "oslo.txt", RENT, "007")
    assert load_answers() == list(list_labels(start_client()).values())[::-1] == ["Luc", "007"]


def test_extracted_workbook_keeps_predictions_columns_and_sheets(start_client):
    rows = [AnswerRow(f"leases/{name}", TENANT, "The", 0.25, None, 0, 3, TEXTS[name][:20]) for name in TEXTS]
    write_table([*rows, AnswerRow("gone.txt", RENT, "", 0.5)], "answers.xlsx")
    workbook = openpyxl.load_workbook("answers.xlsx")
    sheet = workbook.active
    sheet["J1"], sheet["J2"], sheet["C3"] = "length", "=LEN(C2)", "Luc Roy"
    workbook.create_sheet("notes")["A1"] = "mine"
    workbook.save("answers.xlsx")
    client = start_client("answers.xlsx")
    assert list_labels(client) == {("lyon.txt", TENANT): "Luc Roy"}
    assert client.get("/api/status").json()["questions"] == [TENANT, RENT]
    assert "not served" in get_notices(client)
    post_label(client, "oslo.txt", TENANT, "Ada Berg")
    undo_change(client, post_label(client, "łódź.txt", TENANT, "Ola"))
    assert load_answers("answers.xlsx") == ["Ada Berg", "Luc Roy"]
    workbook = openpyxl.load_workbook("answers.xlsx")
    values = [workbook.active[cell].value for cell in ("J2", "C4", "D4", "A5")]
    assert (values, workbook["notes"]["A1"].value) == (["=LEN(C2)", "The", 0.25, "gone.txt"], "mine")


@pytest.mark.parametrize(("names", "cells"), [("", ""), (",start,end", ",14,21"), (",evidence", ",Luc Roy signs")])
def test_plain_table_keeps_its_labels_when_extended(start_client, names, cells):
    Path("labels.csv").write_text(f"Document,Question,Answer{names}\nleases/lyon.txt,{TENANT},Luc Roy{cells}\n")
    assert load_answers() == ["Luc Roy"]
    post_label(start_client(), "oslo.txt", TENANT, "Ada")
    assert load_answers() == ["Luc Roy", "Ada"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("question,context,answer\nA?,B,B\n", "needs the columns document"),
        ("question,document,answer\nA?,B is here.,B\n", "row 2 is not a path"),
        ("document,question,answer,unanswerable\nleases/lyon.txt,A?,,yes\n", "unanswerable column"),
        ("document,question,answer,confidence,evidence\na.txt,A?,B,1,B\n", "no start and end"),
    ],
)
def test_other_table_is_unchanged_and_stops_only_labelling(start_client, content, cause):
    Path("labels.csv").write_text(content)
    with pytest.raises(qarr.QarrError, match=rf"can't add labels to labels\.csv: .*{cause}"):
        start_client()
    client = start_client(sources=[])
    assert client.post("/answer", json={"question": TENANT, "context": TEXTS["lyon.txt"]}).status_code == 200
    assert (get_notices(client), Path("labels.csv").read_text()) == ("", content)


def test_questions_persist_and_drive_the_next_pair(start_client):
    client = start_client(questions=[TENANT, "Unused?"])
    client.post("/api/questions", json={"question": " What is  the rent?\n"})
    client.post("/api/questions/delete", json={"question": "Unused?"})
    post_label(client, "lyon.txt", TENANT, "Luc")
    assert client.post("/api/questions/delete", json={"question": TENANT}).status_code == 409
    client, skipped = start_client(questions=[TENANT, "Unused?"]), []
    assert client.get("/api/status").json()["questions"] == [TENANT, RENT]
    while (result := client.post("/api/next", json={"skip": skipped}).json())["pair"]:
        assert result["remaining_count"] == 5 - len(skipped)
        skipped.append({key: result["pair"][key] for key in ("document_id", "question")})
        assert client.post("/api/proposal", json=skipped[-1]).json()["proposal"]["answer"]
    assert len(skipped) == 5


@given(st.integers(0, 12), st.integers(0, 12), st.integers(0, 99))
def test_order_covers_each_pair_once_and_is_balanced(document_count, question_count, seed):
    documents, questions = [f"d{i}" for i in range(document_count)], [f"q{i}" for i in range(question_count)]
    pairs = list(order_pairs(documents, questions, seed))
    assert sorted(pairs) == sorted(product(documents, questions))
    assert pairs == list(order_pairs(documents[::-1], questions[::-1], seed))
    for length, (side, items) in product(range(1, len(pairs)), enumerate([documents, questions])):
        counts = Counter(pair[side] for pair in pairs[:length])
        assert max(counts.values()) - min(counts[item] for item in items) <= 1
