from copy import deepcopy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import SEQ2SEQ_MODEL_TYPES, build_rows, load_weights

import qarr
from qarr.models.device import select_device
from qarr.models.optimization.quantization import ActivationQuantizer, Int8Linear, quantize_model

pytestmark = pytest.mark.skipif(not select_device("cpu").int8, reason="needs an x86 CPU with AVX2")


@given(st.integers(0, 999), st.integers(1, 40), st.booleans(), st.floats(1, 300))
def test_output_is_accurate_with_an_outlier_channel_and_independent_of_other_rows(seed, row_count, has_bias, outlier):
    torch.manual_seed(seed)
    layer, inputs = torch.nn.Linear(64, 48, bias=has_bias), torch.randn(row_count + 100, 64)
    inputs[:, 7] += outlier
    with torch.no_grad():
        quantized, expected = Int8Linear(layer, ActivationQuantizer(inputs[row_count:])), layer(inputs)
        actual = quantized(inputs)
        assert (actual - expected).norm() < 0.05 * (expected - expected.mean(0)).norm()
        assert torch.equal(quantized(inputs[:row_count]), actual[:row_count])


@given(st.integers(0, 999))
def test_extreme_inputs_do_not_saturate(seed):
    torch.manual_seed(seed)
    layer = torch.nn.Linear(64, 48, bias=False)
    with torch.no_grad():
        layer.weight.uniform_(0.9, 1)
        inputs = torch.ones(4, 64)
        torch.testing.assert_close(Int8Linear(layer, ActivationQuantizer())(inputs), layer(inputs), atol=0, rtol=0.01)


def test_rows_of_zeros_give_the_bias():
    layer = torch.nn.Linear(8, 4)
    with torch.no_grad():
        torch.testing.assert_close(
            Int8Linear(layer, ActivationQuantizer())(torch.zeros(2, 3, 8)), layer.bias.expand(2, 3, 4)
        )


def test_layers_that_share_an_input_do_not_reuse_a_stale_quantization():
    torch.manual_seed(0)
    fp32_layers = torch.nn.ModuleList(torch.nn.Linear(16, 16) for _ in range(3))
    quantized, sample = deepcopy(fp32_layers), torch.randn(50, 16)
    quantize_model(quantized, lambda: [layer(sample) for layer in quantized])
    with torch.no_grad():
        for _ in range(5):
            inputs = torch.randn(4, 16)
            for layer, reference in zip(quantized, fp32_layers, strict=True):
                torch.testing.assert_close(layer(inputs), reference(inputs), atol=0.15, rtol=0)
            del inputs  # The next tensor may be allocated at the same address.


@pytest.mark.parametrize("model_type", SEQ2SEQ_MODEL_TYPES)
def test_int8_is_the_default_and_is_printed_and_fp32_disables_it(get_tiny_model_directory, model_type, run_cli):
    result = run_cli(
        "evaluate", "--model", get_tiny_model_directory(model_type), "--data", "sample", "--limit", 2, "--device", "cpu"
    )
    assert "cpu in int8" in result.stderr
    fp32_reader = qarr.Reader.load(get_tiny_model_directory(model_type), precision="fp32", device="cpu")
    assert not any(isinstance(layer, Int8Linear) for layer in fp32_reader.model.modules())


def test_a_decoder_only_model_is_not_quantized(get_tiny_model_directory):
    assert qarr.Reader.load(get_tiny_model_directory("llama"), device="cpu").device_config.precision != "int8"


def test_a_saved_trial_model_is_not_quantized(get_tiny_model_directory):
    options = {"shots": [2], "seeds": [1], "max_steps": 1, "max_answer_tokens": 2, "device": "cpu"}
    run = qarr.fewshot(
        get_tiny_model_directory("t5"),
        build_rows(4),
        test=build_rows(2, 9),
        keep_models=True,
        zero_shot=False,
        **options,
    )
    fp32_run = qarr.fewshot(
        get_tiny_model_directory("t5"),
        build_rows(4),
        test=build_rows(2, 9),
        keep_models=True,
        zero_shot=False,
        precision="fp32",
        **options,
    )
    actual, expected = (load_weights(grid.path / "shots-2-seed-1" / "model") for grid in (run, fp32_run))
    # One step at a learning rate of 1e-4 bounds the difference between bf16 and fp32 training.
    torch.testing.assert_close(actual, expected, atol=3e-4, rtol=0)
