"""Q² (Honovich et al. 2021): whether a response agrees with its knowledge, measured by answering questions on both.

Importing this package is cheap. torch and spaCy are imported by the first call of `score_pairs`.
"""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from qarr.errors import QarrError
from qarr.metrics.q2.algorithm import Q2Components, TextPair, score_responses
from qarr.metrics.q2.config import Q2Models
from qarr.metrics.scoring import Scores, format_data_signature
from qarr.validation import check_choice

__all__ = ["Q2Models", "score_pairs"]

DISPLAY_NAMES = {"q2_f1": "Q² F1", "q2_nli": "Q² NLI"}
_PRECISIONS = ("auto", "bf16", "fp32")


def score_pairs(
    pairs: Iterable[Sequence[str]], models: Q2Models | None = None, *, device: str = "auto", precision: str = "auto"
) -> Scores:
    """Score the factual consistency of responses with their knowledge.

    Args:
        pairs: (response, knowledge) pairs of strings.
        models: The models to use. Defaults to `Q2Models()`.
        device: auto, cpu, cuda, cuda:N or mps.
        precision: auto, bf16 or fp32.

    Returns:
        `q2_f1` and `q2_nli` from 0 to 100. `per_question` has each pair's scores and questions, under "0", "1", ...

    Raises:
        QarrError: If `pairs` is empty, a pair is malformed or has blank knowledge, or a model can't be loaded.
    """
    text_pairs = [_validate_pair(pair, index) for index, pair in enumerate(pairs)]
    if not text_pairs:
        raise QarrError("There are no (response, knowledge) pairs to score.")
    check_choice("precision", precision, _PRECISIONS)
    models = models or Q2Models()
    components, precision = load_components(models, device, precision)
    results = score_responses(text_pairs, components)
    rows: dict[str, dict[str, Any]] = {
        str(index): {"q2_f1": 100 * result.f1, "q2_nli": 100 * result.nli, "response": text_pairs[index][0]}
        | {"questions": [question.to_dict() for question in result.questions]}
        for index, result in enumerate(results)
    }
    values = {"q2_f1": 100 * fmean(item.f1 for item in results), "q2_nli": 100 * fmean(item.nli for item in results)}
    fallback_count = sum(bool(row["response"].strip()) and not row["questions"] for row in rows.values())
    details = {"models": models.get_names(), "precision": precision, "without_questions": fallback_count}
    return Scores("q2", values, len(rows), 0, format_signature(text_pairs, models, precision), rows, details)


def format_signature(rows: Sequence[Sequence[str]], models: Q2Models, precision: str) -> str:
    """Return a signature that names the models as well as the data, because the scores depend on both."""
    model_fields = "|".join(f"{key}:{name}" for key, name in models.get_names().items())
    return f"metric:q2|{model_fields}|precision:{precision}|{format_data_signature(rows)}"


def load_components(models: Q2Models, device: str, precision: str) -> tuple[Q2Components, str]:
    """Return the loaded models and their precision. All are loaded eagerly, so that an invalid name fails early."""
    from qarr.metrics.q2.answerer import Answerer
    from qarr.metrics.q2.generator import QuestionGenerator
    from qarr.metrics.q2.nli import NliClassifier
    from qarr.metrics.q2.parsing import Parser
    from qarr.models.device import select_device

    device_config = select_device(device, precision)
    parser = Parser(models.parser)
    components = Q2Components(
        extract_candidates=parser.extract_candidates,
        is_personal_question=parser.is_personal_question,
        generate_questions=QuestionGenerator(models.generator, models.generator_prompt, device_config),
        answer_questions=Answerer(models.answerer, device_config),
        classify_entailment=NliClassifier(models.nli, device_config),
    )
    return components, device_config.precision


def _validate_pair(pair: Sequence[str], index: int) -> TextPair:
    if not isinstance(pair, tuple | list) or len(pair) != 2 or not all(isinstance(text, str) for text in pair):
        raise QarrError(f"Pair {index} must be two strings, a response and its knowledge, got {repr(pair)[:80]}.")
    if not pair[1].strip():
        raise QarrError(f"Pair {index} has no knowledge to check its response against.")
    # JSON can encode an unpaired surrogate, which tokenizers reject.
    response, knowledge = (text.encode(errors="replace").decode() for text in pair)
    return response, knowledge
