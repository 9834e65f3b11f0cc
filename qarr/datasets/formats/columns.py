"""Mapping the columns of a flat file to fields."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from qarr.errors import QarrError

# Earlier aliases take precedence, so a file with both `context` and `text` needs no option.
FIELD_ALIASES = {
    "id": ("id", "qid", "query_id", "question_id"),
    "question": ("question", "query"),
    "context": ("context", "passage", "paragraph", "document", "text"),
    "answer": ("answer", "answer_text"),
    "answers": ("answers",),
    "answer_spans": ("answer_spans", "answers_spans"),
    "answer_start": ("answer_start", "answer_starts"),
    "answer_kind": ("answer_kind",),
    "unanswerable": ("unanswerable", "is_impossible"),
    "split": ("split",),
}
ANSWER_FIELDS = ("answer_spans", "answers", "answer")

type ColumnMapping = Mapping[str, str] | str | None

_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_MAX_NAME_LENGTH = 200
_WIDE_HINT = (
    "A table from `qarr extract --wide` can't be read as labels. They need the long form, with a row for each "
    "document and question: run `qarr extract` without --wide. In any other file, name the columns with --columns."
)


@dataclass(frozen=True)
class Columns:
    """The user's mapping from fields to column names, and the fields that a file must have."""

    mapping: Mapping[str, str]
    required: tuple[str, ...] = ("question", "context")

    def find_candidates(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Map each field that matches any of `names` to the columns that match it equally well."""
        names_by_key: dict[str, list[str]] = {}
        for name in names:
            names_by_key.setdefault(normalize_name(name), []).append(name)
        mapped_keys = {normalize_name(name) for name in self.mapping.values()}
        is_answer_mapped = any(field in self.mapping for field in ANSWER_FIELDS)
        candidates = {}
        for field, aliases in FIELD_ALIASES.items():
            if field in self.mapping:
                matches = names_by_key.get(normalize_name(self.mapping[field]), [])
                candidates[field] = [name for name in matches if name == self.mapping[field]] or matches
            elif not (is_answer_mapped and field in ANSWER_FIELDS):
                keys = (key for key in map(normalize_name, aliases) if key in names_by_key and key not in mapped_keys)
                candidates[field] = next((names_by_key[key] for key in keys), [])
        return {field: matches for field, matches in candidates.items() if matches}

    def has_required_fields(self, names: Iterable[str]) -> bool:
        return set(self.required) <= set(self.find_candidates(names))

    def resolve_fields(self, names: Iterable[str], source_name: str) -> dict[str, str]:
        """Map each present field to its column. Raise QarrError if a column is missing or ambiguous."""
        names = list(names)
        candidates = self.find_candidates(names)
        listing = ", ".join(str(name)[:40] for name in names[:30] if name != "") or "none"
        for field, name in self.mapping.items():
            if field not in candidates:
                raise QarrError(f"{source_name} has no column {name!r} for --columns {field} (found: {listing}).")
        for field in self.required:
            if field not in candidates:
                if field == "question" and "document" in names and not candidates.keys() & ANSWER_FIELDS:
                    raise QarrError(f"{source_name} has no question or answer column (found: {listing}).\n{_WIDE_HINT}")
                used_names = {name for matches in candidates.values() for name in matches}
                unused_names = [str(name) for name in names if name != "" and name not in used_names]
                example = unused_names[0] if len(unused_names) == 1 and len(unused_names[0]) <= 40 else "COLUMN"
                hint = f"Name it with --columns {field}={example}."
                raise QarrError(f"{source_name} has no {field} column (found: {listing}).\n{hint}")
        for field, matches in candidates.items():
            if len(matches) > 1:
                raise QarrError(f"{source_name} has {len(matches)} {field} columns ({', '.join(matches)}). Keep one.")
        return {field: matches[0] for field, matches in candidates.items()}


def parse_columns(columns: ColumnMapping) -> Columns:
    """Parse a mapping, or a string such as "question=query,context=text"."""
    if isinstance(columns, str):
        pairs = [item.partition("=") for item in columns.split(",") if item.strip()]
        if not all(name.strip() for _, _, name in pairs):
            raise QarrError(f"--columns should look like question=query,context=text, but is {columns!r}.")
        columns = {field.strip().lower(): name.strip() for field, _, name in pairs}
    for field in columns or {}:
        if field not in FIELD_ALIASES:
            raise QarrError(f"--columns names {field!r}, which is not a field. Choose from {', '.join(FIELD_ALIASES)}.")
    return Columns(dict(columns or {}))


def normalize_name(name: object) -> str:
    """Remove case, spaces and punctuation, so that "Answer Start" equals "answerStart"."""
    return _NON_ALPHANUMERIC.sub("", str(name)[:_MAX_NAME_LENGTH].casefold())
