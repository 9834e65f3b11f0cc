"""qarr: a good reading-comprehension model from 16 to 128 labelled questions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qarr.errors import QarrError
from qarr.examples import Answer, Example, Examples, Span
from qarr.network import limit_hub_timeouts
from qarr.version import __version__

if TYPE_CHECKING:
    from qarr.augmenting.rewriting import rewrite
    from qarr.commands.augment import augment
    from qarr.commands.evaluate import evaluate
    from qarr.commands.export import export
    from qarr.commands.extract import extract
    from qarr.commands.fewshot import fewshot
    from qarr.commands.report import report
    from qarr.commands.score import score
    from qarr.commands.train import train
    from qarr.commands.training import finetune, pretrain
    from qarr.datasets import load_examples
    from qarr.inference.reader import Reader
    from qarr.pipelines.runner import run
    from qarr.server.runner import serve

limit_hub_timeouts()

# Imported on first use: torch and spaCy take seconds, and scoring needs neither.
_LAZY_IMPORTS = {
    "load_examples": "qarr.datasets",
    "score": "qarr.commands.score",
    "rewrite": "qarr.augmenting.rewriting",
    "augment": "qarr.commands.augment",
    "pretrain": "qarr.commands.training",
    "finetune": "qarr.commands.training",
    "train": "qarr.commands.train",
    "fewshot": "qarr.commands.fewshot",
    "evaluate": "qarr.commands.evaluate",
    "export": "qarr.commands.export",
    "extract": "qarr.commands.extract",
    "run": "qarr.pipelines.runner",
    "serve": "qarr.server.runner",
    "report": "qarr.commands.report",
    "Reader": "qarr.inference.reader",
}

__all__ = [
    "Answer",
    "Example",
    "Examples",
    "QarrError",
    "Reader",
    "Span",
    "__version__",
    "augment",
    "evaluate",
    "export",
    "extract",
    "fewshot",
    "finetune",
    "load_examples",
    "pretrain",
    "report",
    "rewrite",
    "run",
    "score",
    "serve",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY_IMPORTS:
        raise AttributeError(f"module 'qarr' has no attribute {name!r}")
    return getattr(import_module(_LAZY_IMPORTS[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)
