import pytest
import torch
from tiny_models import GENERATIVE_MODEL_TYPES, build_rows
from torch.nn.functional import scaled_dot_product_attention

import qarr
from qarr.models.device import select_device
from qarr.models.loading import open_model
from qarr.models.optimization import cpu_kernels
from qarr.training.collator import LossWeights
from qarr.training.features import build_features
from qarr.training.loss import TrainingModule


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("probability", [0.05, 0.1, 0.5])
def test_dropout_has_the_given_probability_preserves_the_mean_and_is_seeded(dtype, probability):
    ones = torch.ones(1001, 1003, dtype=dtype, requires_grad=True)
    torch.manual_seed(1)
    output, next_output = cpu_kernels.apply_dropout(ones, probability), cpu_kernels.apply_dropout(ones, probability)
    assert (output == 0).float().mean().item() == pytest.approx(probability, abs=0.005)
    assert output.double().mean().item() == pytest.approx(1, abs=0.003)
    assert ((output == 0) & (next_output == 0)).float().mean().item() == pytest.approx(probability**2, abs=0.003)
    assert torch.equal(torch.autograd.grad(output.sum(), ones)[0], output)
    torch.manual_seed(1)
    assert torch.equal(cpu_kernels.apply_dropout(ones, probability), output)
    assert torch.equal(cpu_kernels.apply_dropout(ones, probability, training=False), ones)


@pytest.mark.parametrize("seed", range(24))
def test_attention_and_its_gradients_match_torch(seed):
    torch.manual_seed(seed)
    query_count, key_count = int(torch.randint(1, 40, ())), [1, 31, 32, 33, 70, 5][seed % 6]
    inputs = [torch.randn(2, 3, length, 8, requires_grad=True) for length in (query_count, key_count, key_count)]
    mask = (torch.rand(2, 1, query_count, key_count) < 0.7).index_fill(-1, torch.tensor(0), True)
    bias = torch.randn(1, 3, query_count, key_count, requires_grad=True)
    options = [{}, {"is_causal": True}, {"attn_mask": mask}, {"attn_mask": bias, "scale": 1.0}][seed // 6]

    def compute_output_and_gradients(function, **extra_options):
        output = function(*inputs, **options, **extra_options)
        return output, torch.autograd.grad(output.square().sum(), [*inputs, bias], materialize_grads=True)

    expected = compute_output_and_gradients(scaled_dot_product_attention)
    torch.testing.assert_close(
        compute_output_and_gradients(cpu_kernels.compute_attention, dtype=torch.float32), expected, atol=1e-3, rtol=1e-3
    )
    with cpu_kernels.create_bf16_attention():
        bf16_output = torch.nn.functional.scaled_dot_product_attention(*inputs, **options)
    torch.testing.assert_close(bf16_output, expected[0], atol=0.1, rtol=0.05)


@pytest.mark.parametrize("model_type", GENERATIVE_MODEL_TYPES)
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_model_has_the_same_loss_with_the_training_kernels(
    get_tiny_model_directory, monkeypatch, model_type, precision
):
    loader, device_config = open_model(get_tiny_model_directory(model_type)), select_device("cpu", precision)
    features, _ = build_features(loader.prompt_encoder, qarr.load_examples(build_rows(4)))
    module = TrainingModule(loader.load_model(device_config.device), None, loader.adapter, device_config)
    batch = module.collate_batch(features, LossWeights.from_features(features, 1))
    module.model.get_output_embeddings().requires_grad_(False)
    expected = module(batch)
    monkeypatch.setattr(cpu_kernels, "apply_dropout", lambda states, *_, **__: states)
    with cpu_kernels.create_training_kernels():
        torch.testing.assert_close(module.train()(batch), expected, atol=0, rtol=0.01 if precision == "bf16" else 1e-5)
