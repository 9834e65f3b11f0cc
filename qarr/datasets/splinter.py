"""Splinter's few-shot splits (Ram et al. 2021): one training file for each size and seed, and a test set."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from qarr.datasets import downloads
from qarr.datasets.formats.columns import Columns
from qarr.datasets.formats.detection import ParseOptions, open_file, read_examples
from qarr.errors import QarrError
from qarr.examples import Examples

_TRAIN_FILE = re.compile(r".*train-seed-(?P<seed>\d+)-num-examples-(?P<shots>\d+)(-regular)?\.jsonl(\.gz)?")
_PARSE_OPTIONS = ParseOptions(Columns({}))


@dataclass(frozen=True)
class SplinterSplits:
    """The splits of one data set. Each file is a path, or a registry name that is downloaded on first use."""

    name: str
    train_files: Mapping[tuple[int, int], Path | str]
    test_file: Path | str | None

    @property
    def sizes(self) -> list[int]:
        return sorted({shots for shots, _ in self.train_files})

    @property
    def seeds(self) -> list[int]:
        return sorted({seed for _, seed in self.train_files})

    def load_train_examples(self, shots: int, seed: int) -> Examples:
        if (shots, seed) not in self.train_files:
            raise QarrError(f"{self.name} has no {shots}-shot split with seed {seed}. It has {self._format_sizes()}.")
        return _load_file(self.train_files[shots, seed])

    def load_test_examples(self) -> Examples:
        if self.test_file is None:
            raise QarrError(f"{self.name} has no dev.jsonl to test on. Name a test set with --test FILE.")
        return _load_file(self.test_file)

    def _format_sizes(self) -> str:
        sizes_by_seeds: dict[str, list[str]] = {}
        for size in self.sizes:
            seeds = ", ".join(str(seed) for seed in self.seeds if (size, seed) in self.train_files)
            sizes_by_seeds.setdefault(seeds, []).append(str(size))
        return "; ".join(f"{', '.join(sizes)} shots with seeds {seeds}" for seeds, sizes in sizes_by_seeds.items())


def find_splinter_splits(source: Any) -> SplinterSplits | None:
    """Return the splits of a Splinter directory or of a data set name that has them, otherwise None."""
    if isinstance(source, str) and source in (*downloads.NAMED_DATASETS, "sample"):
        names = (name for name in downloads.load_registry() if name.startswith(f"{source}/"))
        train = _index_train_files(names, source)
        return SplinterSplits(source, train, f"{source}/dev.jsonl.gz") if train else None
    if not isinstance(source, str | Path) or source == "":
        return None
    try:
        directory = Path(source).expanduser()
        paths = sorted(directory.iterdir())
    except (OSError, ValueError, RuntimeError):  # Not a directory; `load_examples` reports any error.
        return None
    train = _index_train_files(paths, str(directory))
    test = next((path for path in paths if path.name in ("dev.jsonl", "dev.jsonl.gz")), None)
    return SplinterSplits(directory.resolve().name, train, test) if train else None


def _index_train_files(files: Iterable[Path | str], source_name: str) -> dict[tuple[int, int], Path | str]:
    train_files: dict[tuple[int, int], Path | str] = {}
    for file in files:
        name = Path(file).name
        if not name.startswith(".") and (match := _TRAIN_FILE.fullmatch(name)):
            existing_name = Path(train_files.setdefault((int(match["shots"]), int(match["seed"])), file)).name
            if existing_name.removesuffix(".gz") != name.removesuffix(".gz"):
                raise QarrError(f"{source_name} has both {existing_name} and {name}. Move one of them.")
    return train_files


def _load_file(file: Path | str) -> Examples:
    source = open_file(file if isinstance(file, Path) else downloads.fetch_file(file), _PARSE_OPTIONS)
    source = source if isinstance(file, Path) else replace(source, name=file, is_published=True)
    return read_examples(source, _PARSE_OPTIONS.columns)
