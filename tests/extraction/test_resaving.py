"""An unedited row is still a prediction after a spreadsheet has reformatted its amount or date."""

import shutil
import subprocess
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

import openpyxl
import pytest
from answer_tables import TableFile
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import qarr
from qarr.examples import Span
from qarr.predictions import Prediction

DATE_FORMATS = ["{0:%B} {0.day}, {0:%Y}", "{0.day} {0:%B %Y}", "{0:%Y-%m-%d}", "{0.month}/{0.day}/{0:%Y}"]
SAVED_DATE_FORMATS = ["{0.day}-{0:%b-%y}", "{0:%d. %b %y}", "{0:%m/%d/%y}", "{0:%d.%m.%Y}", "{0:%Y-%m-%d}"]
SWAP_SEPARATORS = str.maketrans(",.", ".,")


@st.composite
def draw_dates(draw):
    """Return a date as a document has it, and as Excel or LibreOffice saves it."""
    value, text_format = draw(st.dates(date(1800, 1, 1), date(2200, 1, 1))), draw(st.sampled_from(DATE_FORMATS))
    return text_format.format(value), draw(st.sampled_from(SAVED_DATE_FORMATS)).format(value)


@st.composite
def draw_amounts(draw):
    """Return a number, amount or percentage as a document has it, and as a spreadsheet saves it."""
    digits = format(Decimal(draw(st.integers(0, 10**13))).scaleb(-draw(st.integers(0, 3))), draw(st.sampled_from(",f")))
    unit = draw(st.sampled_from(["", "$", "£", "€", "%"]))
    has_decimal_comma = draw(st.booleans()) and "." not in digits and digits.count(",") == 1
    value = Decimal(digits.replace(",", "." if has_decimal_comma else ""))
    rounded = value.quantize(Decimal("0.01"), ROUND_HALF_UP)
    saved_digits = f"{rounded:,}" if unit else f"{float(value):.11g}"
    saved_digits = saved_digits.translate(SWAP_SEPARATORS) if has_decimal_comma else saved_digits
    if unit == "%":
        return f"{digits}%", f"{saved_digits}%"
    return unit + digits, draw(st.sampled_from([f"{unit}{saved_digits} ", f"{saved_digits}\u00a0{unit}"]))


@pytest.fixture
def extract_values(run_extract, monkeypatch):
    """Extracts with a reader whose answer to the question "N?" is `values[N]`."""

    def extract_values(values, out, **options):
        text = "".join(f"The value is {value} here.\n" for value in values)
        Path("d.txt").write_text(text, encoding="utf-8")
        starts = [text.index(f"is {value} here") + len("is ") for value in values]
        spans = [Span(value, start, start + len(value)) for value, start in zip(values, starts, strict=True)]

        def answer_batch(self, requests, **_):
            return [Prediction("1", (spans[int(question[:-1])],), 0.9) for question, _ in requests]

        monkeypatch.setattr(qarr.Reader, "answer_batch", answer_batch)
        return run_extract(out, [f"{index}?" for index in range(len(values))], "d.txt", **options)

    return extract_values


def assert_has_no_labels(path):
    with pytest.raises(qarr.QarrError, match="has no labels"):
        qarr.load_examples(path)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(draw_dates() | draw_amounts(), min_size=15, max_size=15))
@example([("$1,455", "$ 1,46"), ("1,000", "1")])
def test_reformatted_row_is_neither_a_correction_nor_an_edit(extract_values, pairs):
    values, saved_values = zip(*pairs, strict=True)
    Path("a.csv").unlink(missing_ok=True)
    table = TableFile(extract_values(values, "a.csv"))
    rows = zip(table.read_rows(), saved_values, strict=True)
    table.save_rows([row if row["answer"].startswith("'") else row | {"answer": saved} for row, saved in rows])
    assert_has_no_labels("a.csv")
    assert extract_values(values, "a.csv").edited == 0


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
# The locales are en-US and es-AR, which has both the dollar sign and a decimal comma.
@pytest.mark.parametrize(("locale_id", "suffix"), [(1033, "csv"), (11274, "csv"), (1033, "xlsx")])
def test_table_that_libreoffice_saved_has_no_correction_or_edit(extract_values, locale_id, suffix):
    values = ["$875", "$1,455", "€1,455", "£20.50", "1,000", "12,345,678.90", "5%", "2.5%", "March 1, 2025"]
    values += ["1 April 2025", "2025-03-04", "3/4/2021", "1.5", "3/4/21", "March 2025", "007", "1/2", "10:30"]
    extract_values(values, "a.csv")
    command = ["soffice", f"-env:UserInstallation={Path('profile').absolute().as_uri()}", "--headless"]
    command += [f"--infilter=CSV:44,34,76,1,,{locale_id},false,true", "--convert-to", suffix]
    subprocess.run([*command, "--outdir", "saved", "a.csv"], check=True, capture_output=True)
    name = shutil.copy(f"saved/a.{suffix}", ".")
    assert "1,000" not in [row["answer"] for row in TableFile(name).read_rows()]
    assert_has_no_labels(name)
    assert extract_values(values, name).edited == 0


@pytest.mark.parametrize("wide", [False, True])
def test_reformatted_answer_is_replaced_by_the_answer_of_another_model(extract_values, wide):
    table, column = TableFile(extract_values(["March 1, 2025"], "a.csv", wide=wide)), "0?" if wide else "answer"
    table.update_row(0, **{column: "1-Mar-25"})
    extract_values(["June 2, 2025"], "a.csv", model_type="bert", wide=wide)
    assert table.read_rows()[0][column] == "June 2, 2025"


@pytest.mark.parametrize(("name", "answer"), [("a.csv", "2-Mar-25"), ("a.xlsx", "2025-03-01"), ("a.jsonl", "3/1/2025")])
def test_another_value_or_a_retyped_text_cell_is_an_edit(extract_values, name, answer):
    table = TableFile(extract_values(["March 1, 2025"], name))
    table.update_row(0, answer=answer)
    assert extract_values(["March 1, 2025"], name, model_type="bert").edited == 1
    assert table.read_rows()[0]["answer"] == answer


def test_localized_false_is_unchecked_and_merged_cells_are_read(run_extract):
    workbook = openpyxl.load_workbook(run_extract("a.xlsx").path)
    workbook.active["I2"] = "FALSCH"
    workbook.active.merge_cells("K2:L3")
    workbook.save("a.xlsx")
    assert run_extract("a.xlsx").edited == 0
