"""Generates the paraphrase rows of an `augment` run in resumable batches. Importing this module imports torch."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

from qarr.augmenting.paraphrasing.config import ParaphraseConfig
from qarr.augmenting.paraphrasing.selection import Candidate, select_candidates
from qarr.examples import Example
from qarr.models.device import configure_process, select_device
from qarr.models.paraphrasing import ParaphraseGenerator, SentenceEncoder, check_architectures
from qarr.models.registry import compute_model_fingerprint, resolve_model
from qarr.models.signatures import identify_checkpoint
from qarr.progress import ProgressLogger

log = logging.getLogger("qarr")

CANDIDATES_FILE = "paraphrases.jsonl"
_SAMPLES_PER_PARAPHRASE = 4
_CPU_BATCH_SAMPLES, _GPU_BATCH_SAMPLES = 64, 256
_MAX_QUESTION_CHARACTERS = 400
_HINT = "To shorten this run, pass --limit or a smaller --paraphrase-generator. The same command resumes it."

type _CandidatesById = dict[str, list[Candidate]]


class Paraphraser:
    """Validates the models and the device of `config`. The weights are loaded for the first uncached batch."""

    def __init__(self, config: ParaphraseConfig) -> None:
        self._config = config
        self._generator_name = resolve_model(config.paraphrase_generator)
        self._encoder_name = resolve_model(config.paraphrase_encoder)
        self._device_config = select_device(config.device, config.precision)
        check_architectures(self._generator_name, self._encoder_name)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The run settings that determine the paraphrases, apart from the seed."""
        return vars(self._config) | {
            "paraphrase_generator": compute_model_fingerprint(self._generator_name),
            "paraphrase_encoder": compute_model_fingerprint(self._encoder_name),
            "paraphrase_similarity": float(self._config.paraphrase_similarity),
            "device": self._device_config.device.type,
            "precision": self._device_config.precision,
        }

    @property
    def generator_id(self) -> str:
        """The generator's name in a model's history. It is never a local path, because `export` keeps it."""
        if not (directory := Path(self._generator_name)).is_dir():
            return self._generator_name
        return identify_checkpoint(directory) or f"local-checkpoint-{self.settings['paraphrase_generator']}"

    def generate_pairs(
        self, examples: Sequence[Example], seed: int, run_directory: Path, skip_counts: Counter[str]
    ) -> Iterator[tuple[Example, Example]]:
        """Yield `(source, paraphrase)` pairs in the order of `examples`, whose ids must be unique.

        `skip_counts` is incremented, by reason, for each dropped sample and each question that is too long.
        """
        sources = [example for example in examples if len(example.question) <= _MAX_QUESTION_CHARACTERS]
        if long_count := len(examples) - len(sources):
            skip_counts[f"paraphrase: question over {_MAX_QUESTION_CHARACTERS} characters"] += long_count
        candidates_by_id = self._collect_candidates(sources, seed, run_directory / CANDIDATES_FILE)
        for source in sources:
            candidates = candidates_by_id[source.id]
            skip_counts.update(f"paraphrase: {item.rejection}" for item in candidates if item.rejection)
            for number, candidate in enumerate((item for item in candidates if not item.rejection), 1):
                yield source, replace(source, id=f"{source.id}-paraphrase-{number}", question=candidate.text)

    def _collect_candidates(self, sources: Sequence[Example], seed: int, path: Path) -> _CandidatesById:
        """Return the candidates of `sources`. Batches that `path` lacks are generated and appended to it."""
        batch_samples = _CPU_BATCH_SAMPLES if self._device_config.device.type == "cpu" else _GPU_BATCH_SAMPLES
        batch_size = batch_samples // (_SAMPLES_PER_PARAPHRASE * self._config.paraphrase)
        # Sorted by length to minimize padding, and longest first so that a lack of memory fails early.
        batches = list(batched(sorted(sources, key=lambda source: -len(source.question)), batch_size))
        candidates_by_id = _restore_batches(path, batches)
        log.info("Paraphrasing %s questions with %s (%s)", f"{len(sources):,}", self.generator_id, self._device_config)
        pending_batches = [batch for batch in batches if batch[0].id not in candidates_by_id]
        if not pending_batches:
            return candidates_by_id
        configure_process()
        encoder = SentenceEncoder(self._encoder_name, self._device_config)
        generator = ParaphraseGenerator(self._generator_name, self._config.paraphrase_prompt, self._device_config)
        progress = ProgressLogger(sum(map(_count_characters, pending_batches)), hint=_HINT)
        progress.record_progress(0)
        for batch in pending_batches:
            results = self._process_batch(batch, seed, generator, encoder)
            with path.open("a", encoding="utf-8") as file:
                file.writelines(_format_record(source, results[source.id]) for source in batch)
            candidates_by_id |= results
            description = f"Paraphrased {len(candidates_by_id):,} of {len(sources):,} questions"
            progress.record_progress(_count_characters(batch), description)
        return candidates_by_id

    def _process_batch(
        self, batch: Sequence[Example], seed: int, generator: ParaphraseGenerator, encoder: SentenceEncoder
    ) -> _CandidatesById:
        # Independent of earlier batches, so that a resumed run has the same samples.
        batch_seed = int.from_bytes(hashlib.sha256(f"{seed}{json.dumps(batch[0].id)}".encode()).digest()[:8])
        sample_count = _SAMPLES_PER_PARAPHRASE * self._config.paraphrase
        samples = generator.sample_paraphrases([source.question for source in batch], sample_count, batch_seed)
        results = {}
        for source, texts in zip(batch, samples, strict=True):
            candidates = list(map(Candidate, texts, encoder.compute_similarities(source.question, texts)))
            results[source.id] = select_candidates(source, candidates, self._config)
        return results


def _count_characters(batch: Sequence[Example]) -> int:
    return sum(len(source.question) for source in batch)


def _format_record(source: Example, candidates: Sequence[Candidate]) -> str:
    return json.dumps({"id": source.id, "question": source.question, "candidates": list(map(vars, candidates))}) + "\n"


def _restore_batches(path: Path, batches: Sequence[Sequence[Example]]) -> _CandidatesById:
    """Return the candidates of the complete batches at the start of `path`, and truncate the file after them."""
    candidates_by_id: _CandidatesById = {}
    with path.open("a+b") as file:
        valid_size = file.seek(0)
        with suppress(ValueError, LookupError, TypeError):  # The end of the file, or an interrupted write.
            for batch in batches:
                lines = [file.readline() for _ in batch]
                records = [json.loads(line) for line in lines]
                if [record["id"] for record in records] != [source.id for source in batch] or lines[-1][-1:] != b"\n":
                    break
                candidates_by_id |= {row["id"]: [Candidate(**item) for item in row["candidates"]] for row in records}
                valid_size = file.tell()
        file.truncate(valid_size)
    return candidates_by_id
