"""SQuAD 1.1, SQuAD 2.0 and MRQA, as their official scripts score them."""

import re
import string
from collections import Counter
from collections.abc import Sequence

PUNCTUATION_TABLE = str.maketrans("", "", string.punctuation)
ARTICLE_PATTERN = re.compile(r"\b(a|an|the)\b")


def normalize_answer(text: str) -> str:
    """Lowercase `text` and remove ASCII punctuation, articles and extra whitespace."""
    return " ".join(ARTICLE_PATTERN.sub(" ", text.lower().translate(PUNCTUATION_TABLE)).split())


def score_squad(prediction: Sequence[str], references: Sequence[Sequence[str]]) -> tuple[float, float]:
    """Return (exact match, F1) for SQuAD 1.1 and MRQA. Two empty strings match, but share no token, so F1 is 0."""
    predicted = normalize_answer(" ".join(prediction))
    golds = [normalize_answer(" ".join(reference)) for reference in references]
    return 100.0 * (predicted in golds), 100 * max((compute_token_f1(predicted, gold) for gold in golds), default=0.0)


def score_squad2(prediction: Sequence[str], references: Sequence[Sequence[str]]) -> tuple[float, float]:
    """Return (exact match, F1) for SQuAD 2.0, where the reference of an unanswerable question is the empty string."""
    predicted = normalize_answer(" ".join(prediction))
    golds = [gold for reference in references if (gold := normalize_answer(" ".join(reference)))] or [""]
    f1 = max(compute_token_f1(predicted, gold) if predicted and gold else float(predicted == gold) for gold in golds)
    return 100.0 * (predicted in golds), 100 * f1


def compute_token_f1(predicted: str, gold: str) -> float:
    """Return the F1, from 0 to 1, of the whitespace-separated tokens of two normalized strings."""
    predicted_tokens, gold_tokens = predicted.split(), gold.split()
    common_count = (Counter(predicted_tokens) & Counter(gold_tokens)).total()
    return 2 * common_count / (len(predicted_tokens) + len(gold_tokens)) if common_count else 0.0
