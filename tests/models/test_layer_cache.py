"""A model that reads its lower layers' states from the cache computes what the whole model does."""

import pytest
import torch
from tiny_models import build_rows

import qarr
from qarr.inference.queries import build_queries
from qarr.models.averaging import load_averaged_weights, save_trained_weights
from qarr.models.batching import collate_windows
from qarr.models.device import select_device
from qarr.models.loading import open_model
from qarr.models.optimization.layer_cache import CachedModelLoader, LayerCache

CPU = torch.device("cpu")


@pytest.mark.parametrize("model_type", ["deep-roberta", "deep-bert"])
def test_cached_logits_equal_the_whole_models_and_lower_layers_run_once(get_tiny_model_directory, model_type):
    loader = open_model(get_tiny_model_directory(model_type))
    lower_model, calls = loader.load_model(CPU), []
    lower_model.base_model.register_forward_hook(lambda *_: calls.append(1))
    cache = LayerCache(lower_model, 2, loader.adapter.pad_id, select_device("cpu", "fp32"))
    queries = build_queries(loader.prompt_encoder, qarr.load_examples(build_rows(4)))
    inputs = collate_windows(loader.adapter, [query.windows[0].window for query in queries], CPU)
    expected = loader.adapter.compute_span_logits(loader.load_model(CPU), inputs)
    for _ in range(2):
        logits = loader.adapter.compute_span_logits(
            CachedModelLoader(**vars(loader), cache=cache).load_model(CPU), inputs
        )
        assert ((logits - expected) * inputs["attention_mask"][:, None]).abs().max() < 0.01
    assert len(calls) == 4


def test_averaged_weights_are_the_mean_of_the_saved_weights(get_tiny_model_directory, tmp_path):
    loader, paths = open_model(get_tiny_model_directory("roberta")), []
    for value in (1, 2, 6):
        model = loader.load_model(CPU)
        model.qa_outputs.bias.data.fill_(value)
        paths.append(tmp_path / f"{value}.pt")
        save_trained_weights(model, paths[-1])
    averaged_model = loader.load_model(CPU)
    load_averaged_weights(averaged_model, paths)
    assert averaged_model.qa_outputs.bias.tolist() == pytest.approx([3, 3])
