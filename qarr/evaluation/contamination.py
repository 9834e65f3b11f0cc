"""Test contamination: questions that a model was trained on, and the public dataset that a test set is from."""

from pathlib import Path
from typing import Any

from qarr.datasets.formats.columns import Columns
from qarr.datasets.formats.detection import ParseOptions, open_file
from qarr.datasets.sources import find_local_path
from qarr.errors import QarrError
from qarr.evaluation.evaluator import select_scored_examples
from qarr.examples import Examples
from qarr.models.config import QarrModelConfig
from qarr.models.history import find_overlap

# qarr's names and downloads, Hub ids, published file names, and the `dataset` values of MRQA headers, without .gz.
_DATASET_ALIASES = {
    "SQuAD": ("squad", "squad/dev.jsonl", "rajpurkar/squad", "rajpurkar/squad_v2", "dev-v1.1.json", "dev-v2.0.json"),
    "DROP": ("drop", "ucinlp/drop", "drop_dataset_dev.json"),
    "Quoref": ("quoref", "allenai/quoref", "quoref-dev-v0.1.json"),
    "HotpotQA": ("hotpotqa", "hotpotqa/dev.jsonl"),
    "Natural Questions": ("naturalquestions", "naturalquestions/dev.jsonl", "naturalquestionsshort"),
}


def remove_contaminated_examples(model_config: QarrModelConfig, examples: Examples) -> tuple[Examples, dict[str, int]]:
    """Return the `examples` that no training stage included, and the `left_out` and `shared_passages` counts."""
    overlap = find_overlap(model_config.history, examples)
    trained_ids = set(overlap.questions)
    if len(trained_ids) == len(examples):
        raise QarrError(
            f"The model was trained on all {len(examples):,} questions of {examples.name}. Use another test set."
        )
    remaining = select_scored_examples(examples, (example for example in examples if example.id not in trained_ids))
    return remaining, {"left_out": len(trained_ids), "shared_passages": len(overlap.passages)}


def identify_dataset(examples: Examples, source: Any = None) -> str | None:
    """Return the public dataset that the name or the MRQA header identifies. Private data may use any format."""
    path = find_local_path(source) if examples.format == "mrqa" else None
    alias = (_read_header_name(path) if path and path.is_file() else None) or examples.name
    alias = alias.lower().removesuffix(".gz")
    return next((name for name, aliases in _DATASET_ALIASES.items() if alias in aliases), None)


def _read_header_name(path: Path) -> str | None:
    try:
        _, record = next(iter(open_file(path, ParseOptions(Columns({}))).records))
        return str(record["header"]["dataset"])
    except (QarrError, LookupError, TypeError):
        return None
