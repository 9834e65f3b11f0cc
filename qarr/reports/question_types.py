"""Classify English questions by their question word."""

import re

OTHER_TYPE = "other"
# In display order.
_TYPE_EXPRESSIONS = {
    "what": "what",
    "which": "which",
    "who": "who|whom|whose",
    "when": r"when|(?:what|which)\s+(?:year|date|day|month|decade|century|time)",
    "where": "where",
    "how many": r"how\s+(?:many|much)",
    "how": "how",
    "why": "why",
}
QUESTION_TYPES = (*_TYPE_EXPRESSIONS, OTHER_TYPE)

_PATTERNS = {
    name: re.compile(rf"\b(?:{expression})\b", re.IGNORECASE) for name, expression in _TYPE_EXPRESSIONS.items()
}
# "When the war ended, who ruled?" has the type "who".
_LEADING_CLAUSE = re.compile(r"\s*(?:when|where)\s+(?!(?:is|are|was|were|do|does|did|has|have|had|will|can)\b)", re.I)


def classify_question(question: str) -> str:
    """Return the type of the first question word; among phrases that start there, the longest decides."""
    clause = _LEADING_CLAUSE.match(question)
    for start_index in (clause.end(), 0) if clause else (0,):
        matches = [
            (match.start(), -match.end(), name)
            for name, pattern in _PATTERNS.items()
            if (match := pattern.search(question, start_index))
        ]
        if matches:
            return min(matches)[2]
    return OTHER_TYPE
