"""Running `extract` again on a table: what is computed, what is kept and what is marked."""

import shutil
from pathlib import Path

import openpyxl
import pytest
from answer_tables import QUESTIONS, TableFile, write_lease
from openpyxl.comments import Comment

import qarr
from qarr.extraction import table as table_module
from qarr.extraction.formats import delimited

each_format = pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.jsonl"])
each_layout = pytest.mark.parametrize("wide", [False, True])
MORE_QUESTIONS = {"unit": "Which unit is it?", **QUESTIONS}


def get_answer_column(wide):
    return "tenant" if wide else "answer"


@each_format
@each_layout
def test_only_new_answers_are_computed_and_the_file_equals_a_fresh_one(run_extract, name, wide):
    Path("leases/00.txt").unlink()
    assert run_extract(name, wide=wide).computed == 4
    modification_time = Path(name).stat().st_mtime_ns
    assert (run_extract(name, wide=wide).computed, Path(name).stat().st_mtime_ns) == (0, modification_time)
    write_lease(0)
    write_lease(2, rent=12345)
    result = run_extract(name, MORE_QUESTIONS, wide=wide)
    assert (result.computed, result.reused, result.stale) == (7, 2, 0)
    assert Path(name).read_bytes() == run_extract(f"fresh-{name}", MORE_QUESTIONS, wide=wide).path.read_bytes()


@each_format
@each_layout
def test_edits_checks_and_added_columns_survive_sorting_and_another_model(run_extract, name, wide):
    run_extract(name, wide=wide)
    table, column = TableFile(name), get_answer_column(wide)
    rows = [row | {"note": f"note {index}", "checked": ""} for index, row in enumerate(table.read_rows())]
    rows[0][column], rows[1]["checked"], rows[2][column] = "my answer", "x", ""
    table.save_rows(rows[::-1])
    write_lease(3)
    result = run_extract(name, MORE_QUESTIONS, model_type="bert", wide=wide)
    updated_rows = table.read_rows()
    assert (result.edited, result.stale, len(updated_rows)) == ((5, 0, 4) if wide else (3, 0, 12))
    earlier_rows = updated_rows[: len(rows)][::-1]
    assert [row["note"] for row in earlier_rows] == [row["note"] for row in rows]
    assert [row[column] for row in earlier_rows[:3]] == [row[column] for row in rows[:3]]
    fresh_rows = TableFile(run_extract(f"b-{name}", MORE_QUESTIONS, model_type="bert", wide=wide)).read_rows()
    if wide:
        assert [row["unit"] for row in earlier_rows] == [row["unit"] for row in fresh_rows[:3]]
        assert earlier_rows[0]["rent"] == fresh_rows[0]["rent"] != rows[0]["rent"]
    else:
        for row in earlier_rows[3:] + updated_rows[len(rows) :]:
            assert {key: value for key, value in row.items() if key != "note"} in fresh_rows
    content = Path(name).read_bytes()
    assert run_extract(name, MORE_QUESTIONS, model_type="bert", wide=wide).computed == 0
    assert Path(name).read_bytes() == content


@each_layout
def test_correction_that_equals_an_earlier_models_answer_is_kept(run_extract, wide):
    table, column = TableFile(run_extract("a.csv", wide=wide)), get_answer_column(wide)
    first_answer = table.read_rows()[0][column]
    run_extract("a.csv", model_type="bert", wide=wide)
    assert table.read_rows()[0][column] != first_answer
    table.update_row(0, **{column: first_answer})
    for model_type in ("bert", "roberta", "bert"):
        assert run_extract("a.csv", model_type=model_type, wide=wide).edited == 1
        assert table.read_rows()[0][column] == first_answer


@each_layout
def test_edited_row_of_a_changed_document_is_marked_until_the_user_clears_the_warning(run_extract, wide):
    table, column = TableFile(run_extract("a.csv", wide=wide)), get_answer_column(wide)
    table.update_row(0, **{column: "Ann"})
    write_lease(0, rent=5)
    for expected_computed in (2, 0):
        result = run_extract("a.csv", wide=wide)
        assert (result.computed, result.stale) == (expected_computed, 1)
        assert table.read_rows()[0][column] == "Ann"
        assert table.read_rows()[0]["qarr_warning"] == "document changed after this row was edited"
    table.update_row(0, qarr_warning="")
    assert run_extract("a.csv", wide=wide).stale == 0


@each_format
@pytest.mark.parametrize("is_saved", [False, True])
def test_rows_outside_the_run_are_marked_when_the_model_changes(run_extract, name, is_saved):
    table = TableFile(run_extract(name))
    if is_saved:
        table.save_rows([row | {"note": "n"} for row in table.read_rows()])
    assert run_extract(name, documents="leases/01.txt", model_type="bert").stale == 4
    assert [bool(row["qarr_warning"]) for row in table.read_rows()] == [True, True, False, False, True, True]
    assert run_extract(name, model_type="bert").computed == 4
    assert "qarr_warning" not in table.read_rows()[0]


def test_prediction_with_another_edited_cell_is_kept_and_marked_when_stale(run_extract):
    table = TableFile(run_extract("a.csv"))
    table.update_row(0, evidence="see clause 4")
    assert run_extract("a.csv").stale == 0
    assert run_extract("a.csv", model_type="bert").stale == 1
    assert table.read_rows()[0]["evidence"] == "see clause 4"


def test_reworded_question_of_a_wide_column_is_answered_again(run_extract):
    run_extract("a.csv", wide=True)
    assert run_extract("a.csv", QUESTIONS | {"rent": "How much is paid?"}, wide=True).computed == 3


def test_wide_cell_that_was_not_computed_differs_from_no_answer(run_extract):
    run_extract("a.csv", wide=True)
    table = TableFile(run_extract("a.csv", MORE_QUESTIONS, "leases/00.txt", wide=True))
    assert [row["unit"] == "(not computed)" for row in table.read_rows()] == [False, True, True]


def test_other_spellings_of_a_path_add_no_rows(run_extract):
    run_extract("a.csv")
    result = run_extract("a.csv", documents=Path("leases").resolve())
    assert (result.rows, result.computed) == (6, 0)


def test_copied_table_keeps_its_edits_without_the_state_file(run_extract):
    TableFile(run_extract("a.csv")).update_row(0, answer="my answer")
    table = TableFile(shutil.copy("a.csv", "copy.csv"))
    Path("leases/02.txt").write_text("A different lease, of Zoe.")
    result = run_extract("copy.csv", model_type="bert")
    rows, fresh_rows = table.read_rows(), TableFile(run_extract("b.csv", model_type="bert")).read_rows()
    assert (result.rows, rows[0]["answer"]) == (6, "my answer")
    assert [row.pop("qarr_warning") != "" for row in rows] == [False] * 4 + [True] * 2
    assert rows[1:4] == fresh_rows[1:4]


def test_deleted_rows_return_only_if_they_are_part_of_the_run(run_extract):
    table = TableFile(run_extract("a.csv"))
    table.save_rows(table.read_rows()[4:])
    result = run_extract("a.csv", documents=["leases/01.txt", "leases/02.txt"])
    assert (result.rows, result.computed) == (4, 0)


def test_csv_of_a_european_spreadsheet_keeps_its_title_delimiter_and_extra_cells(run_extract):
    rows = TableFile(run_extract("a.csv")).read_rows()
    lines = ["Leases 2025", "", ";".join(key.title() for key in rows[0])]
    lines += [";".join((row | {"confidence": row["confidence"].replace(".", ",")}).values()) for row in rows]
    Path("a.csv").write_text("\r\n".join(lines) + ";geprüft\r\n", encoding="utf-16", newline="")
    result = run_extract("a.csv", model_type="bert")
    updated_lines = Path("a.csv").read_text(encoding="utf-8-sig").splitlines()
    assert (result.edited, result.rows) == (0, 6)
    assert [line.rstrip(";") for line in updated_lines[:3]] == lines[:3]
    assert updated_lines[-1].endswith(";geprüft")


def test_workbook_keeps_other_sheets_formulas_and_comments(run_extract):
    workbook = openpyxl.load_workbook(run_extract("a.xlsx").path)
    workbook.active["K1"], workbook.active["K2"] = "length", "=LEN(C2)"
    workbook.active["C3"].comment = Comment("Ask Bob", "Ann")
    workbook.create_sheet("summary", 0)["A1"] = "=COUNTA(answers!C:C)"
    workbook.save("a.xlsx")
    write_lease(3)
    run_extract("a.xlsx", model_type="bert")
    summary, sheet = openpyxl.load_workbook("a.xlsx")
    assert (summary["A1"].value, sheet["K2"].value) == ("=COUNTA(answers!C:C)", "=LEN(C2)")
    assert (sheet["C3"].comment.text, sheet.auto_filter.ref, sheet.freeze_panes) == ("Ask Bob", "A1:K9", "A2")


@each_format
@each_layout
def test_file_that_is_saved_from_an_old_copy_during_the_run_loses_nothing(run_extract, monkeypatch, name, wide):
    monkeypatch.setattr(table_module, "_MIN_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(table_module, "_MAX_CHECKPOINT_TIME_SHARE", float("inf"))
    for index in range(12):
        write_lease(index)
    table, column, snapshots = TableFile(name), get_answer_column(wide), {}

    def edit_table(completed_count, total_count):
        if completed_count == 8:
            snapshots["rows"] = table.read_rows()
        elif completed_count == 16:
            table.save_rows([snapshots["rows"][0] | {column: "my answer"}, *snapshots["rows"][1:]])

    run_extract(name, wide=wide, on_progress=edit_table)
    expected_rows = TableFile(run_extract(f"b-{name}", wide=wide)).read_rows()
    expected_rows[0][column] = "my answer"
    assert table.read_rows() == expected_rows


def test_edit_between_reading_and_replacing_the_file_is_kept(run_extract, monkeypatch):
    table = TableFile(run_extract("a.csv"))
    write_cells, pending_edits = delimited._write_cells, ["my answer"]

    def write_cells_during_edit(*args):
        write_cells(*args)
        if pending_edits:
            table.update_row(0, answer=pending_edits.pop())

    monkeypatch.setattr(delimited, "_write_cells", write_cells_during_edit)
    assert run_extract("a.csv", model_type="bert").edited == 1
    assert table.read_rows()[0]["answer"] == "my answer"


@each_layout
def test_unreadable_document_has_no_new_rows_and_its_old_ones_are_marked(run_extract, wide):
    run_extract("a.csv", wide=wide)
    Path("leases/01.txt").write_text("")
    Path("leases/broken.pdf").write_bytes(b"%PDF-1.7 damaged")
    result = run_extract("a.csv", wide=wide)
    assert [failure.name for failure in result.failures] == ["leases/01.txt", "leases/broken.pdf"]
    warnings = {row["document"]: row["qarr_warning"].partition(" (")[0] for row in TableFile(result).read_rows()}
    assert warnings == {"leases/00.txt": "", "leases/01.txt": "document unreadable", "leases/02.txt": ""}
    write_lease(1)
    assert run_extract("a.csv", wide=wide).stale == 0


def test_questions_file_and_table_among_the_documents_are_not_read_as_documents(run_extract):
    Path("leases/questions.txt").write_text("Who is the tenant?\n")
    for _ in range(2):
        result = run_extract("leases/a.jsonl", "leases/questions.txt")
        assert (result.rows, result.failures) == (3, ())


@each_layout
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b"document,question,answer\nx.txt,Who?,Ann\n"),
        ("a.csv", b"document,tenant\nx.txt,Ann\n"),
        ("a.csv", b"\x00\x01\xff"),
        ("a.xlsx", b"not a workbook"),
        ("a.jsonl", b'{"context": "text"}\n'),
        ("a.jsonl", b"[1]\n"),
    ],
)
def test_other_files_are_not_overwritten(run_extract, name, content, wide):
    Path(name).write_bytes(content)
    with pytest.raises(qarr.QarrError, match="another --out"):
        run_extract(name, wide=wide)
    assert Path(name).read_bytes() == content
    assert sorted(path.name for path in Path().iterdir()) == [name, "leases"]


def test_table_with_an_unclosed_quote_is_not_overwritten(run_extract):
    content = run_extract("a.csv").path.read_bytes() + b'x.txt,"Who?\nmore'
    Path("a.csv").write_bytes(content)
    with pytest.raises(qarr.QarrError, match="row 8: a quoted cell is not closed"):
        run_extract("a.csv", model_type="bert")
    assert Path("a.csv").read_bytes() == content


def test_other_layout_is_refused(run_extract):
    run_extract("a.csv")
    with pytest.raises(qarr.QarrError, match="written without --wide"):
        run_extract("a.csv", wide=True)


@pytest.mark.parametrize("lock_name", [".~lock.a.csv#", "~$a.csv"])
def test_answers_are_stored_while_a_spreadsheet_has_the_file_open(run_extract, lock_name):
    with pytest.raises(qarr.QarrError, match=r"open in a spreadsheet.*The answers are stored"):
        run_extract("a.csv", on_progress=lambda *_: Path(lock_name).touch())
    with pytest.raises(qarr.QarrError, match="open in a spreadsheet"):
        run_extract("a.csv")
    Path(lock_name).unlink()
    result = run_extract("a.csv")
    assert (result.rows, result.computed) == (6, 0)


@pytest.mark.parametrize("has_earlier_run", [False, True])
def test_concurrent_run_is_refused(run_extract, has_earlier_run):
    def start_second_run(*_):
        with pytest.raises(qarr.QarrError, match=r"Another process is writing to a\.csv"):
            run_extract("a.csv")

    if has_earlier_run:
        run_extract("a.csv")
    assert run_extract("a.csv", on_progress=start_second_run).rows == 6


def test_damaged_state_file_is_named(run_extract):
    run_extract("a.csv")
    Path(".a.csv.qarr").write_bytes(b"damaged" * 100)
    with pytest.raises(qarr.QarrError, match=r"\.a\.csv\.qarr is damaged"):
        run_extract("a.csv")
