"""The configuration of Q²'s models."""

import hashlib
import os
from dataclasses import dataclass
from string import Formatter

from qarr.errors import QarrError
from qarr.models.registry import ModelSource

PUBLISHED_PROMPT = "answer: {answer}  context: {response}"
# Flan-T5 was not trained on the published prompt, and with a generic instruction it tends to ignore the answer.
FLAN_PROMPT = "Generate a question that has the following answer: {answer}\nfor the following movie plot: {response}"


@dataclass(frozen=True)
class Q2Models:
    """Each model is an alias, a Hub id or a directory; the parser is a spaCy pipeline's name or directory."""

    generator: ModelSource = "mrm8488/t5-base-finetuned-question-generation-ap"
    answerer: ModelSource = "ktrapeznikov/albert-xlarge-v2-squad-v2"
    # The authors used AllenNLP's RoBERTa for SNLI, which transformers can't load.
    nli: ModelSource = "FacebookAI/roberta-large-mnli"
    parser: str = "en_core_web_sm"
    prompt: str | None = None  # The input, with {answer} and {response}. The default depends on `generator`.

    def __post_init__(self) -> None:
        try:
            parts = Formatter().parse(self.generator_prompt)
            fields = [
                name + (spec or "") + (conversion or "") for _, name, spec, conversion in parts if name is not None
            ]
        except ValueError:
            fields = []
        if sorted(fields) != ["answer", "response"]:
            raise QarrError("--q2-prompt must contain {answer} and {response} once each, and no other braces.")

    @property
    def generator_prompt(self) -> str:
        if self.prompt is not None:
            return self.prompt
        return FLAN_PROMPT if "flan-t5" in os.fspath(self.generator).lower() else PUBLISHED_PROMPT

    def get_names(self) -> dict[str, str]:
        """Return the model names to report with a score. A custom prompt is represented by its hash."""
        names = {key: os.fspath(getattr(self, key)) for key in ("generator", "answerer", "nli", "parser")}
        if self.prompt is not None:
            names["prompt"] = hashlib.sha256(ascii(self.prompt).encode()).hexdigest()[:8]
        return names
