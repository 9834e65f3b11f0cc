"""What a model was trained on, kept as hashes so that a test set can be checked against it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from qarr.examples import Example
from qarr.text.fingerprints import create_fingerprints, decode_fingerprint, hash_question, match_fingerprints
from qarr.text.hashing import hash_alphanumerics


@dataclass(frozen=True)
class TrainingStage:
    """One training stage. `questions` and `passages` are `hash_alphanumerics` values, which match only whole texts."""

    kind: str
    data: str
    steps: int
    questions: list[str]
    passages: list[str]
    fingerprints: tuple[str, ...] = ()  # These also match a text that shares only part of a passage.
    generators: tuple[str, ...] = ()  # The models that paraphrased its questions.

    def __post_init__(self) -> None:
        for fingerprint in self.fingerprints:
            decode_fingerprint(fingerprint)

    def to_record(self) -> dict[str, Any]:
        keys = ("kind", "data", "steps", "questions", "passages", "fingerprints")
        return {key: getattr(self, key) for key in keys} | ({"generators": self.generators} if self.generators else {})


@dataclass(frozen=True)
class Overlap:
    """Ids of the test questions that were trained on, and of the others whose passage overlaps a training passage."""

    questions: list[str]
    passages: list[str]


def create_stage(
    kind: str,
    data: str,
    steps: int,
    examples: Sequence[Example],
    sources: Iterable[str] = (),
    source_fingerprints: Iterable[str] = (),
) -> TrainingStage:
    """`sources` (whole-text hashes) and `source_fingerprints` describe the texts that the passages were cut from."""
    fingerprints = create_fingerprints((), ((example.context, example.question) for example in examples))
    return TrainingStage(kind, data, steps, [], sorted(sources), tuple(sorted({*fingerprints, *source_fingerprints})))


def list_generators(history: Sequence[TrainingStage]) -> list[str]:
    """Return the distinct paraphrase generators of all stages."""
    return list(dict.fromkeys(generator for stage in history for generator in stage.generators))


def find_overlap(history: Sequence[TrainingStage], test: Sequence[Example]) -> Overlap:
    """A question was trained on only if its passage overlaps: "Who won?" about other text is another question."""
    contexts = tuple(dict.fromkeys(example.context for example in test))
    stage_matches = [match_fingerprints(stage.fingerprints, contexts) for stage in history if stage.fingerprints]
    questions = {question for stage in history for question in stage.questions}
    passages = {passage for stage in history for passage in stage.passages}
    passage_hashes = _hash_passages(contexts) if questions or passages else {}
    overlap = Overlap([], [])
    for example in test:
        trained_questions = [matches[example.context] for matches in stage_matches if example.context in matches]
        passage_hash = passage_hashes.get(example.context, "")
        if any(hash_question(example.question) in hashes for hashes in trained_questions) or (
            questions and hash_alphanumerics(example.question + passage_hash) in questions
        ):
            overlap.questions.append(example.id)
        elif trained_questions or passage_hash in passages:
            overlap.passages.append(example.id)
    return overlap


@lru_cache(maxsize=1)
def _hash_passages(contexts: tuple[str, ...]) -> dict[str, str]:
    return {context: hash_alphanumerics(context) for context in contexts}
