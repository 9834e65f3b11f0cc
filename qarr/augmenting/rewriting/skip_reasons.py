"""The values of `Rewrite.skipped`: why a pair has no statement, or its statement has no tail."""

NO_ANSWER = "no answer"
TOO_LONG = "too long"
NO_QUESTION_WORD = "no question word"
SEVERAL_QUESTIONS = "several questions"
NO_VERB = "no verb"
UNCLEAR_STRUCTURE = "unclear structure"
ANSWER_MISMATCH = "answer does not fit"
NO_TAIL = "no tail"
TAIL_LEAKED = "tail given away"

ALL_REASONS = (
    NO_ANSWER,
    TOO_LONG,
    NO_QUESTION_WORD,
    SEVERAL_QUESTIONS,
    NO_VERB,
    UNCLEAR_STRUCTURE,
    ANSWER_MISMATCH,
    NO_TAIL,
    TAIL_LEAKED,
)


class SkipError(Exception):
    """Raised with one of `ALL_REASONS` when a rule cannot be applied. `rewrite` converts it to a `Rewrite`."""
