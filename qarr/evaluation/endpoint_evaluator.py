"""`evaluate --endpoint`: score a model behind an OpenAI-compatible server, prompted as in the QASE paper."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qarr.endpoints.client import ChatResponse, build_request_parameters, import_openai, open_client
from qarr.endpoints.credentials import EndpointCredentials, parse_credentials
from qarr.endpoints.placing import align_answer
from qarr.endpoints.response_cache import collect_responses, read_unsupported_parameters
from qarr.endpoints.response_parser import parse_response
from qarr.errors import QarrError
from qarr.evaluation.caveats import build_caveats
from qarr.evaluation.error_analysis import find_worst_errors
from qarr.evaluation.evaluator import EvaluationSet, evaluate_predictions
from qarr.examples import Example
from qarr.metrics.base import Metric, get_metric
from qarr.metrics.squad import normalize_answer
from qarr.models.config import PromptConfig
from qarr.predictions import Prediction
from qarr.runs.directory import open_run_directory
from qarr.runs.questions import save_questions
from qarr.runs.records import PathLike
from qarr.runs.run import Run
from qarr.templates import Template, load_template
from qarr.validation import check_range

DEFAULT_CONCURRENCY = 4
DEFAULT_MAX_ANSWER_TOKENS = 256  # Chat models also generate list syntax, and often an enclosing sentence.
NO_CONFIDENCE = -1.0  # Not every server reports probabilities.
_PARAMETER_CAVEATS = {
    "temperature": "The model refuses temperature 0. It ran at its default temperature, so another run may differ.",
    "max_tokens": "The model refuses max_tokens, so --max-answer-tokens was sent as max_completion_tokens, which "
    "counts reasoning tokens too. Raise it if answers are truncated.",
}


@dataclass(frozen=True)
class EndpointConfig:
    model: str
    credentials: EndpointCredentials
    max_answer_tokens: int
    concurrency: int


def build_endpoint_config(
    url: str, model: str, max_answer_tokens: int | None, concurrency: int | None
) -> EndpointConfig:
    """Validate the options and fill in their defaults, without sending a request."""
    check_range("concurrency", concurrency, 1, 256)
    check_range("max_answer_tokens", max_answer_tokens, 1)
    if not model.strip():
        raise QarrError("--model is blank. Pass the server's name for the model.")
    credentials = parse_credentials(url)
    import_openai()
    max_answer_tokens = max_answer_tokens or DEFAULT_MAX_ANSWER_TOKENS
    return EndpointConfig(model, credentials, max_answer_tokens, concurrency or DEFAULT_CONCURRENCY)


def evaluate_endpoint(
    config: EndpointConfig, test_set: EvaluationSet, prompt_config: PromptConfig, output_directory: PathLike | None
) -> Run:
    """Score the served model on `test_set`, in a run that resumes from its cached responses."""
    is_multi_span = get_metric(test_set.examples.metric).is_multi_span
    template = load_template(prompt_config.template or ("qase-list" if is_multi_span else "qase"))
    if template.has_mask:
        raise QarrError(
            f"The template {template.name} has a mask, which a served model can't fill. "
            "Use qase, qase-list, or a file of your own without {mask}."
        )
    settings = test_set.to_settings("data") | {"model": config.model, "endpoint": config.credentials.redacted_url}
    settings |= {"template": template.to_record(), "max_answer_tokens": config.max_answer_tokens}
    with open_run_directory("evaluate", settings, output_directory) as run:
        if not run.is_complete:
            run.save_result(_compute_result(config, test_set, template, run.path))
    return run.to_run()


def _compute_result(
    config: EndpointConfig, test_set: EvaluationSet, template: Template, directory: Path
) -> dict[str, Any]:
    examples = test_set.examples
    save_questions(examples, directory)
    prompts = {example.id: template.render_input(example.question, example.context) for example in examples}
    unsupported: Collection[str] = read_unsupported_parameters(directory)
    with open_client(config.credentials, config.model, config.max_answer_tokens, unsupported) as request_response:
        responses = collect_responses(prompts, request_response, directory, config.concurrency)
    metric = get_metric(examples.metric)
    predictions = [_build_prediction(example, responses[example.id], template, metric) for example in examples]
    evaluation = evaluate_predictions(examples, predictions, directory)
    rejections = [reason for example in examples if (reason := responses[example.id].rejection) is not None]
    unsupported = {name for response in responses.values() for name in response.unsupported_parameters}
    record = evaluation.to_record() | {"left_out": 0, "shared_passages": 0, "rejected": len(rejections)}
    caveats = build_caveats(config.model, test_set, [record])
    caveats.append("What a served model was trained on is unknown: it may have seen these questions.")
    caveats += [caveat for name, caveat in _PARAMETER_CAVEATS.items() if name in unsupported]
    if rejections:
        caveats.append(f"The server rejected {len(rejections):,} prompts, which got no answer: {rejections[0]}")
    return record | {
        "model": config.model,
        "endpoint": config.credentials.redacted_url,
        "data": examples.name,
        "grounding": "free",
        "request_parameters": build_request_parameters(config.max_answer_tokens, unsupported),
        "caveats": caveats,
        "worst": find_worst_errors(evaluation),
    }


def _build_prediction(example: Example, response: ChatResponse, template: Template, metric: Metric) -> Prediction:
    texts = parse_response(response.text, template)
    if metric.name == "squad2" and list(map(normalize_answer, texts)) == [normalize_answer(template.unanswerable)]:
        texts = []
    parts = dict.fromkeys(align_answer(text, example, is_tokenized=metric.is_tokenized) for text in texts)
    return Prediction(example.id, tuple(parts), NO_CONFIDENCE, generated=response.text, truncated=response.truncated)
