"""Parsing an xlsx workbook, with each cell formatted as the spreadsheet displays it.

The stored value is not the answer: 45% is stored as 0.45, and 5 March 1911 as a serial day number.
"""

import datetime
import io
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from qarr.datasets.builder import Record
from qarr.datasets.formats import delimited
from qarr.datasets.formats.columns import Columns
from qarr.documents.files import check_size
from qarr.errors import QarrError

log = logging.getLogger("qarr")

# These codes stand for the short date of the user's locale, which the file does not record.
_LOCALE_FORMATS = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd h:mm"}
_LOCALE_TAG = re.compile(r"\[\$-[^]]*]")  # xlfmt prints it as "$".
_DATE_DOT = re.compile(r"(?<=[dmy])\.", re.IGNORECASE)  # xlfmt omits those of dd.mm.yyyy unless they are escaped.


def read_xlsx_records(content: bytes, source_name: str, columns: Columns) -> Iterator[Record]:
    """Return the rows of the first sheet that has the required columns."""
    sheets = _read_sheets(content, source_name)
    if not sheets:
        raise QarrError(f"{source_name} is empty.")
    leading_rows = {title: [cells for _, cells in rows[: delimited.MAX_HEADER_ROWS]] for title, rows in sheets.items()}
    titles = [title for title, rows in leading_rows.items() if any(map(columns.has_required_fields, rows))]
    if len(titles) > 1:
        log.warning("%s: reading the sheet %r only, and not %s.", source_name, titles[0], repr(titles[1:])[1:-1])
    return delimited.apply_header(sheets[(titles or list(sheets))[0]], source_name, columns, allow_extra_cells=True)


def _read_sheets(content: bytes, source_name: str) -> dict[str, list[delimited.Row]]:
    sheets = {}
    with open_workbook(content, source_name, read_only=True, data_only=True) as workbook:
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # Some programs write incorrect dimensions, which would truncate rows.
            rows = (
                (f"sheet {sheet.title!r}, row {row_number}", [format_cell(cell) for cell in cells])
                for row_number, cells in enumerate(sheet.iter_rows(), 1)
            )
            sheets[sheet.title] = list(delimited.filter_nonblank_rows(rows))
    return {title: rows for title, rows in sheets.items() if rows}


@contextmanager
def open_workbook(content: bytes, source_name: str, **options: bool) -> Iterator[Any]:
    """Yield `openpyxl.load_workbook(content, **options)`. Any error, including one in the block, becomes QarrError."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), source_name)
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions that openpyxl does not support.
            yield openpyxl.load_workbook(io.BytesIO(content), **options)
    except QarrError:
        raise
    except Exception as error:  # A damaged workbook can fail anywhere in the zip, XML and style readers.
        raise QarrError(f"{source_name} is not a valid xlsx workbook ({error}). Save it as xlsx or CSV.") from None


def format_cell(cell: Any) -> str:
    from openpyxl.utils.escape import unescape
    from xlfmt import format_value

    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()
    pattern = cell.number_format
    if isinstance(value, int | float) and pattern in ("General", "@"):
        # The digits that the General format displays depend on the column's width.
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    if isinstance(value, datetime.timedelta):
        value /= datetime.timedelta(days=1)
    elif isinstance(value, datetime.time | datetime.datetime) and not re.search(":s|ss", pattern.lower()):
        value = value.replace(second=0, microsecond=0)  # A spreadsheet truncates to the minute, and xlfmt rounds.
    pattern = _LOCALE_TAG.sub("", _LOCALE_FORMATS.get(pattern, pattern))
    if cell.is_date:
        parts = pattern.split('"')  # The odd ones are quoted literals.
        parts[::2] = [_DATE_DOT.sub(r"\\.", part) for part in parts[::2]]
        pattern = '"'.join(parts)
    # A date is already a datetime, so `date1904` has only one effect: one before 1900 is not printed as "########".
    return str(format_value(value, pattern, date1904=True)).strip()
