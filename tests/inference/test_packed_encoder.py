"""Packed int8 inference computes what transformers does, whatever the batch and however the model was loaded."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from tiny_models import build_rows

import qarr
from qarr.inference.config import InferenceConfig
from qarr.inference.optimization import load_inference_model
from qarr.inference.queries import build_queries
from qarr.inference.span_prediction import compute_window_logits
from qarr.models.batching import collate_windows
from qarr.models.device import select_device
from qarr.models.loading import open_model
from qarr.models.optimization.layer_cache import CachedModelLoader, LayerCache
from qarr.models.optimization.packed_encoder import is_packed, pack_layers
from qarr.models.optimization.packed_loading import PackedModel

CPU = select_device("cpu")
BIAS_KEY = "roberta.encoder.layer.2.output.dense.bias"

pytestmark = pytest.mark.skipif(not CPU.int8, reason="needs an x86 CPU with AVX2")


@pytest.fixture(scope="module")
def loader(get_tiny_model_directory, tmp_path_factory):
    """A model in which no bias is 0 and no normalization weight is 1, so that exchanging two changes the logits."""
    directory = shutil.copytree(get_tiny_model_directory("deep-roberta"), tmp_path_factory.mktemp("packed") / "model")
    torch.manual_seed(0)
    edit_weights(directory, lambda weights: [value.add_(0.1 * torch.randn_like(value)) for value in weights.values()])
    return open_model(directory)


@pytest.fixture(scope="module")
def windows(loader):
    return [
        query.windows[0].window for query in build_queries(loader.prompt_encoder, qarr.load_examples(build_rows(9)))
    ]


@pytest.fixture(scope="module")
def reader(loader):
    return create_reader(loader, load_inference_model(loader, CPU))


def create_reader(loader, model):
    return qarr.Reader.from_loader(loader, CPU, InferenceConfig(), model)


@torch.inference_mode()
def compute_logits(loader, model, windows):
    return np.concatenate(compute_window_logits(model, loader.adapter, windows), axis=1)


def edit_weights(directory, edit):
    weights = {key: value.clone() for key, value in load_file(directory / "model.safetensors").items()}
    edit(weights)
    save_file(weights, directory / "model.safetensors", {"format": "pt"})


def edit_config(directory, **values):
    path = directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


def test_packed_layers_equal_transformers_before_quantization(loader, windows):
    model, inputs = loader.load_model(CPU.device), collate_windows(loader.adapter, windows, CPU.device)
    expected, expected_padded = compute_logits(loader, model, windows), model(**inputs).start_logits
    pack_layers(model)
    assert is_packed(model)
    np.testing.assert_allclose(compute_logits(loader, model, windows), expected, atol=1e-4)
    torch.testing.assert_close(model(**inputs).start_logits, expected_padded, atol=1e-4, rtol=0)


@given(st.lists(st.integers(0, 8), min_size=2, max_size=12))
def test_int8_logits_do_not_depend_on_the_batch(loader, reader, windows, indexes):
    expected = np.concatenate([compute_logits(loader, reader.model, [windows[index]]) for index in indexes], axis=1)
    assert np.array_equal(compute_logits(loader, reader.model, [windows[index] for index in indexes]), expected)


def test_a_directly_loaded_model_equals_one_from_transformers(loader, reader, windows):
    assert isinstance(reader.model, PackedModel)
    model = loader.load_model(CPU.device)
    fp32_logits = compute_logits(loader, model, windows)
    expected = compute_logits(loader, create_reader(loader, model).model, windows)
    assert np.array_equal(compute_logits(loader, reader.model, windows), expected)
    assert 0 < np.linalg.norm(expected - fp32_logits) < 0.05 * np.linalg.norm(fp32_logits)


def test_a_model_with_cached_lower_layers_is_packed(loader, reader, windows):
    lower_model = create_reader(loader, loader.load_model(CPU.device)).model
    cached_loader = CachedModelLoader(**vars(loader), cache=LayerCache(lower_model, 2, loader.adapter.pad_id, CPU))
    model = create_reader(cached_loader, load_inference_model(cached_loader, CPU)).model
    actual, expected = (compute_logits(loader, item, windows) for item in (model, reader.model))
    assert is_packed(model)
    assert np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected)


def test_only_int8_from_a_plain_loader_is_loaded_directly(loader):
    assert not is_packed(load_inference_model(loader, select_device("cpu", "fp32")))
    cache = LayerCache(loader.load_model(CPU.device), 0, loader.adapter.pad_id, CPU)
    assert not is_packed(load_inference_model(CachedModelLoader(**vars(loader), cache=cache), CPU))


def test_another_activation_is_quantized_without_packing(loader, windows, tmp_path):
    edit_config(shutil.copytree(loader.name, tmp_path / "model"), hidden_act="relu")
    relu_loader = open_model(tmp_path / "model")
    model = create_reader(relu_loader, load_inference_model(relu_loader, CPU)).model
    expected = np.concatenate([compute_logits(loader, model, [window]) for window in windows], axis=1)
    assert not is_packed(model)
    np.testing.assert_allclose(compute_logits(loader, model, windows), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: edit_weights(path, lambda weights: weights[BIAS_KEY].fill_(torch.nan)), "is not finite"),
        (lambda path: edit_weights(path, lambda weights: weights.pop(BIAS_KEY)), "lacks weights"),
        (lambda path: edit_config(path, num_hidden_layers=2), "layer that is not declared"),
        (lambda path: edit_config(path, intermediate_size=64), "has shape"),
        (lambda path: edit_config(path, num_attention_heads=3), "Could not load"),
        (lambda path: (path / "model.safetensors").write_bytes(b"truncated"), "Could not load"),
        (lambda path: (path / "model.safetensors").unlink(), "Could not load"),
    ],
)
def test_a_damaged_model_is_explained(loader, tmp_path, damage, message):
    damage(shutil.copytree(loader.name, tmp_path / "model"))
    with pytest.raises(qarr.QarrError, match=message):
        load_inference_model(open_model(tmp_path / "model"), CPU)


def test_direct_loading_imports_no_model_class(loader):
    script = f"""
import sys
from qarr.inference.reader import InferenceConfig, Reader, open_model, select_device
from qarr.inference.optimization import load_inference_model
loader, device = open_model({loader.name!r}), select_device("cpu")
Reader.from_loader(loader, device, InferenceConfig(), load_inference_model(loader, device)).answer("Who?", "Ada did.")
print(sorted({{"transformers.modeling_utils", "torch._dynamo", "scipy.optimize"}} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"
