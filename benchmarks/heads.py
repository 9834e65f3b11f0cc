"""Tag F1 for each direction of the span head's attention, on a model's frozen last hidden states.

python benchmarks/heads.py TRAIN TUNE [--model flan-t5-small]
"""

import json
from functools import cache, partial
from itertools import islice
from typing import Any

import torch
import typer
from torch.nn.utils.rnn import pad_sequence

import qarr
from qarr.examples import sample_in_order
from qarr.models.adapters.base import Tensors
from qarr.models.config import PromptConfig
from qarr.models.device import configure_process, select_device
from qarr.models.loading import open_model
from qarr.models.span_head import SpanHead
from qarr.training.collator import LossWeights
from qarr.training.features import build_features
from qarr.training.loss import TrainingModule
from qarr.training.sampler import sample_batches
from qarr.training.tagging import compute_tag_f1

_TRAIN_ROWS, _TEST_ROWS, _STEP_COUNT, _BATCH_SIZE, _LEARNING_RATE, _SEEDS = 256, 128, 192, 4, 3e-4, (42, 43, 44)


def _tag_with_question_query(head: SpanHead, states: torch.Tensor, batch: Tensors) -> torch.Tensor:
    """The paper's direction. A passage token receives the question tokens' outputs, weighted by their attention."""
    projected, question_indices = head.projection(states).relu(), batch["question"][..., None]
    queries = projected.take_along_dim(question_indices.clamp(min=0), dim=1)
    outputs, attention_weights = head.attention(queries, projected, projected, key_padding_mask=~batch["passage_mask"])
    return head.tagger(projected + (attention_weights * (question_indices >= 0)).mT @ outputs)


def _tag_with_context_query(head: SpanHead, states: torch.Tensor, batch: Tensors) -> torch.Tensor:
    return head(states, batch["question"])


def run_benchmark(train: str, tune: str, model: str = "flan-t5-small") -> None:
    configure_process()
    device_config, loader = select_device(), open_model(model, PromptConfig(template="qase"))
    adapter, frozen_model = loader.adapter, loader.load_model(device_config.device)
    test_examples = sample_in_order(qarr.load_examples(tune), _TEST_ROWS, seed=0)
    passages = {example.context for example in test_examples}
    candidate_examples = [example for example in qarr.load_examples(train) if example.context not in passages]
    train_features, test_features = (
        build_features(loader.prompt_encoder, examples)[0]
        for examples in (sample_in_order(candidate_examples, _TRAIN_ROWS, 0), test_examples)
    )

    @cache
    @torch.inference_mode(False)
    def compute_hidden_states(token_ids: tuple[int, ...]) -> torch.Tensor:
        input_ids = torch.tensor([token_ids], device=device_config.device)
        with torch.no_grad():
            inputs = {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)}
            return adapter.compute_training_logits(frozen_model, inputs, input_ids[:, :1])[1][0]

    def compute_logits(tag_function: Any, head: SpanHead, batch: Tensors) -> tuple[None, torch.Tensor]:
        inputs = zip(batch["input_ids"], batch["attention_mask"].bool(), strict=True)
        states = pad_sequence(
            [compute_hidden_states(tuple(token_ids[mask].tolist())) for token_ids, mask in inputs], batch_first=True
        )
        return None, tag_function(head, states, batch)

    variants = {"no attention": (_tag_with_context_query, "baseline")}
    variants |= {
        "question as query": (_tag_with_question_query, "qase"),
        "context as query": (_tag_with_context_query, "qase"),
    }
    for name, (tag_function, head_type) in variants.items():
        scores = []
        for seed in _SEEDS:
            torch.manual_seed(seed)
            head = SpanHead(head_type, adapter.hf_config.hidden_size).to(device_config.device)
            module = TrainingModule(frozen_model, head, adapter, device_config)
            module.compute_logits = partial(compute_logits, tag_function, head)
            optimizer = torch.optim.AdamW(head.parameters(), fused=True)
            batches = sample_batches([len(feature.window) for feature in train_features], _BATCH_SIZE, seed)
            for step, indices in enumerate(islice(batches, _STEP_COUNT)):
                optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / _STEP_COUNT)
                features = [train_features[index] for index in indices]
                batch = module.collate_batch(features, LossWeights.from_features(features, 1))
                losses = torch.nn.functional.cross_entropy(
                    module.compute_logits(batch)[1].mT, batch["tags"], reduction="none"
                )
                (losses * batch["tag_weights"]).sum().backward()
                optimizer.step()
                optimizer.zero_grad()
            scores.append(round(compute_tag_f1(module, test_features), 1))
        print(json.dumps({"model": model, "head": name, "tag_f1": scores}), flush=True)


if __name__ == "__main__":
    typer.run(run_benchmark)
