"""Writes augmented rows as an Arrow dataset that `datasets.load_from_disk` opens."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from qarr.examples import Example
from qarr.templates import Template

_TEXT_COLUMNS = ("id", "source_id", "kind", "question", "context", "input_text", "target_text", "answer_kind")
_SCHEMA = pa.schema(
    dict.fromkeys(_TEXT_COLUMNS, pa.string())
    | {"answer_spans": pa.list_(pa.string()), "answer_starts": pa.list_(pa.int64())}
)
_BATCH_SIZE = 1000


@dataclass(frozen=True, slots=True)
class AugmentedRow:
    """A row of the dataset. `source_id` is the id of the example that it derives from, or its own id."""

    example: Example
    source_id: str
    kind: str  # "original", "qarr", "paraphrase", "cloze" or "unanswerable"


def write_dataset(rows: Iterable[AugmentedRow], template: Template, output_directory: Path) -> None:
    """Stream `rows` to an Arrow dataset, with memory use independent of the row count.

    Args:
        rows: The rows, consumed once.
        template: Renders the `input_text` and `target_text` columns.
        output_directory: An existing directory, which receives the dataset's files.

    Raises:
        OSError: If `output_directory` cannot be written.
    """
    from datasets import Dataset

    records = (_build_record(row, template) for row in rows)
    with TemporaryDirectory(dir=output_directory) as temporary_directory:
        path = str(Path(temporary_directory) / "rows.arrow")
        with pa.ipc.new_stream(path, _SCHEMA) as writer:
            while batch := list(islice(records, _BATCH_SIZE)):
                writer.write_batch(pa.RecordBatch.from_pylist(batch, _SCHEMA))
        Dataset.from_file(path).save_to_disk(str(output_directory))


def _build_record(row: AugmentedRow, template: Template) -> dict[str, object]:
    example = row.example
    answer = example.answers[0] if example.answers else None
    spans = answer.spans if answer else ()
    answer_texts = [span.text for span in spans]
    return {
        "id": example.id,
        "source_id": row.source_id,
        "kind": row.kind,
        "question": example.question,
        "context": example.context,
        "input_text": template.render_input(example.question, example.context),
        "target_text": template.render_target(example.question, answer_texts),
        "answer_kind": answer.kind if answer else "span",
        "answer_spans": answer_texts,
        "answer_starts": [-1 if span.start is None else span.start for span in spans],
    }
