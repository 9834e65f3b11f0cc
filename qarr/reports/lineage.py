"""Resolve the training stages of a tested model from the run directories that still exist."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qarr.errors import QarrError
from qarr.models.registry import compute_model_fingerprint
from qarr.runs.discovery import StoredRun, open_run
from qarr.runs.records import TRAINING_KINDS
from qarr.storage import RUN_FILE

_AUGMENT_SETTINGS: tuple[str, ...] = ("ratio", "ask", "cloze", "unanswerable", "paraphrase")
_AUGMENT_SETTINGS += ("paraphrase_generator", "paraphrase_prompt", "paraphrase_encoder", "paraphrase_similarity")
_MAX_ANCESTOR_LEVELS = 3


@dataclass(frozen=True)
class Stage:
    """A training run in a model's lineage."""

    kind: str
    settings: dict[str, Any]  # Including those of `_AUGMENT_SETTINGS`.
    augment_seed: int | None = None
    augment_method: dict[str, Any] | None = None  # What identifies its `augment` run, apart from the seed.

    @property
    def seed_description(self) -> str:
        prefix = "" if self.augment_seed is None else f"augment seed {self.augment_seed}, "
        return f"{prefix}{self.kind} seed {self.settings.get('seed')}"

    def has_same_method(self, other: "Stage") -> bool:
        """Return whether the stages differ only in their input model and, for `pretrain`, in their seeds."""
        ignored_keys = {"model"}
        if self.kind == "pretrain":
            ignored_keys |= {"seed"} if self.augment_seed == other.augment_seed else {"seed", "data"}
        keys = (self.settings.keys() | other.settings.keys()) - ignored_keys
        has_same_settings = all(self.settings.get(key) == other.settings.get(key) for key in keys)
        return has_same_settings and (self.kind, self.augment_method) == (other.kind, other.augment_method)


@dataclass(frozen=True)
class Lineage:
    base: str
    stages: list[Stage] = field(default_factory=list)  # In training order.

    @property
    def base_name(self) -> str:
        return Path(self.base).name or self.base

    @property
    def second_round(self) -> str:
        """The seeds of the `pretrain` stages, which name a repeat of this method. Empty if there is no such stage."""
        return "; ".join(stage.seed_description for stage in self.stages if stage.kind == "pretrain")

    def is_repeat_of(self, other: "Lineage") -> bool:
        """Return whether the lineages differ in the seeds of their second round, and in nothing else."""
        return (
            self.second_round != other.second_round
            and len(self.stages) == len(other.stages)
            and self.stages[0].settings.get("model") == other.stages[0].settings.get("model")
            and all(map(Stage.has_same_method, self.stages, other.stages))
        )


class LineageResolver:
    """Follows a run's recorded parents to the base model, or searches nearby directories if it recorded none."""

    def __init__(self, known_runs: Sequence[StoredRun]) -> None:
        self._known_runs = known_runs
        self._fingerprints: dict[Path, str | None] = {}

    def resolve_lineage(self, run: StoredRun) -> Lineage:
        if run.kind == "score":  # Its `model` is only a row name.
            return Lineage(str(run.settings.get("model")))
        stages: list[Stage] = []
        visited = {run.directory.resolve()}
        while (parent := self._find_model_run(run)) and parent.directory.resolve() not in visited:
            run = parent
            visited.add(run.directory.resolve())
            stages.insert(0, self._build_stage(run))
        return Lineage(str(run.result.get("model") or run.settings.get("model")), stages)

    def _find_model_run(self, run: StoredRun) -> StoredRun | None:
        name, expected_hash = run.result.get("model"), run.settings.get("model")
        if "/" in str(expected_hash):  # A Hub id: a directory would have a hash here.
            return None
        if run.parents:
            directories = _list_recorded_parent(run, "model")
        else:  # Until a run finishes, it has recorded its model's hash but not its name.
            directories = self._list_candidates(str(name), run) if name else self._list_siblings(run)
        accepted_hashes = (expected_hash, None) if name or run.parents else (expected_hash,)
        candidates = _open_finished_runs(directories, TRAINING_KINDS)
        return next((run for run in candidates if self._get_fingerprint(run.directory) in accepted_hashes), None)

    def _build_stage(self, run: StoredRun) -> Stage:
        data = run.training_result.data
        directories = _list_recorded_parent(run, "data") if run.parents else self._list_candidates(data, run)
        augment_run = next(_open_finished_runs(directories, ["augment"]), None)
        if not (augment_run or run.parents):
            augment_run = _find_in_other_stages(data, run)
        if augment_run is None:
            return Stage(run.kind, {"on": Path(data).name} | run.settings)
        settings = {key: augment_run.settings.get(key) for key in _AUGMENT_SETTINGS} | run.settings
        # `data` hashes the questions that `limit` and `seed` sampled. `source_hash` identifies them before sampling.
        source = augment_run.result.get("source_hash") or augment_run.settings.get("data")
        method = augment_run.settings | {"data": source, "seed": None}
        return Stage(run.kind, settings, augment_run.settings.get("seed"), method)

    def _list_candidates(self, name: str, run: StoredRun) -> list[Path]:
        """Return the directories that `name` may refer to: it is relative to an unrecorded working directory."""
        path = Path(name)
        ancestors = list(run.directory.resolve().parents)[:_MAX_ANCESTOR_LEVELS]
        same_name = [other.directory for other in self._known_runs if other.name == path.name]
        return [*(parent / suffix for parent in ancestors for suffix in (path, path.name)), *same_name, path]

    def _list_siblings(self, run: StoredRun) -> list[Path]:
        manifests = sorted(run.directory.resolve().parent.glob(f"*/{RUN_FILE}"))
        return [other.directory for other in self._known_runs] + [manifest.parent for manifest in manifests]

    def _get_fingerprint(self, directory: Path) -> str | None:
        """Return the cached model hash, or None if the weights were deleted and only the name can be matched."""
        directory = directory.resolve()
        if directory not in self._fingerprints:
            has_weights = any(path.suffix in (".safetensors", ".bin") for path in directory.iterdir())
            self._fingerprints[directory] = compute_model_fingerprint(str(directory)) if has_weights else None
        return self._fingerprints[directory]


def _list_recorded_parent(run: StoredRun, option: str) -> list[Path]:
    return [run.parents[option]] if run.parents and option in run.parents else []


def _find_in_other_stages(name: str, run: StoredRun) -> StoredRun | None:
    """Return the `augment` run called `name` if exactly one stage of a pipeline (STAGE/NAME) has one."""
    matches: list[StoredRun] = []
    with suppress(OSError):
        stages = run.directory.resolve().parent.parent.iterdir()
        matches = list(_open_finished_runs([stage / Path(name).name for stage in stages], ["augment"]))
    return matches[0] if len(matches) == 1 else None


def _open_finished_runs(directories: Sequence[Path], kinds: Sequence[str]) -> Iterator[StoredRun]:
    for directory in directories:
        with suppress(QarrError, OSError):  # An unreadable candidate is not an error: it was not requested.
            if (run := open_run(directory)).kind in kinds and run.result:
                yield run
