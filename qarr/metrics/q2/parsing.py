"""Q²'s dependency parser, which extracts candidate answers and detects questions about the speakers."""

import re
from collections.abc import Sequence
from pathlib import Path

import spacy

from qarr.errors import QarrError

_PERSONAL_DEPENDENCIES = {("i", "nsubj"), ("you", "nsubj"), ("my", "poss"), ("your", "poss")}
_PRONOUN_PATTERN = re.compile(r"\b(i|you|my|your)\b", re.IGNORECASE)


class Parser:
    def __init__(self, name: str) -> None:
        try:
            self._nlp = spacy.load(name, exclude=["lemmatizer"])
        except (OSError, ValueError, ImportError) as error:
            if Path(name).exists():
                raise QarrError(f"{name} is not a spaCy pipeline: {str(error).splitlines()[0]}") from None
            raise QarrError(
                f"Q² needs spaCy's {name}, which is not installed. Install it with: python -m spacy download {name}"
            ) from None
        if not self._nlp("It is here.").has_annotation("DEP"):
            raise QarrError(f"spaCy's {name} has no parser, which Q² needs for noun chunks. Give another --q2-parser.")

    def extract_candidates(self, responses: Sequence[str]) -> list[list[str]]:
        """Return entities, then noun chunks, without case-insensitive duplicates or, as in the authors' code, "I"."""
        candidates = []
        for document in self._nlp.pipe(responses):
            texts_by_key: dict[str, str] = {}
            for span in (*document.ents, *document.noun_chunks):
                texts_by_key.setdefault(span.text.strip().lower(), span.text.strip())
            candidates.append([text for key, text in texts_by_key.items() if key not in ("", "i")])
        return candidates

    def is_personal_question(self, question: str) -> bool:
        """Check the dependency label as well as the word, because "I" may be a Roman numeral."""
        if not _PRONOUN_PATTERN.search(question):
            return False
        return any((token.lower_, token.dep_) in _PERSONAL_DEPENDENCIES for token in self._nlp(question))
