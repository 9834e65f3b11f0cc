"""Small leases, and answer tables as other programs read and save them."""

import csv
import json
import os
import signal
from itertools import count
from pathlib import Path

import openpyxl

from qarr.extraction import table
from qarr.extraction.state import ExtractionState

QUESTIONS = {"tenant": "Who is the tenant?", "rent": "What is the rent?"}


def write_lease(index, rent=None):
    Path("leases").mkdir(exist_ok=True)
    names = ("Ann Lee", "Łukasz Nowak", "Marta Ruiz", "Omar Aziz")
    text = f"The tenant of unit {index} is {names[index % 4]}. The rent is ${rent or 900 + index} a month."
    Path(f"leases/{index:02}.txt").write_text(text, encoding="utf-8")


class TableFile:
    """Reads and saves a table as another program would, without qarr's code."""

    def __init__(self, name):
        self.path = Path(name)

    def read_rows(self):
        if self.path.suffix == ".jsonl":
            return [json.loads(line) for line in self.path.read_text().splitlines()]
        if self.path.suffix == ".xlsx":
            header, *rows = openpyxl.load_workbook(self.path).active.values
            return [
                {key: "" if value is None else value for key, value in zip(header, row, strict=True)} for row in rows
            ]
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def save_rows(self, rows):
        header = list(dict.fromkeys(key for row in rows for key in row))
        if self.path.suffix == ".jsonl":
            self.path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        elif self.path.suffix == ".xlsx":
            workbook = openpyxl.Workbook()
            for values in [header, *([row.get(key) for key in header] for row in rows)]:
                workbook.active.append(values)
            workbook.save(self.path)
        else:
            with self.path.open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, header, quoting=csv.QUOTE_ALL, lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows)

    def update_row(self, index, **values):
        rows = self.read_rows()
        rows[index] |= values
        self.save_rows(rows)


def kill_at_call(method_name, call_number):
    """Write the table after every batch, and send SIGKILL on entering a call of a method of ExtractionState."""
    table._MIN_CHECKPOINT_SECONDS, table._MAX_CHECKPOINT_TIME_SHARE = 0, float("inf")
    method, call_numbers = getattr(ExtractionState, method_name), count(1)

    def call_method(*args, **kwargs):
        if next(call_numbers) == call_number:
            os.kill(os.getpid(), signal.SIGKILL)
        return method(*args, **kwargs)

    setattr(ExtractionState, method_name, call_method)
