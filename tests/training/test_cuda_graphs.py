import pytest
import torch
from tiny_models import build_rows

import qarr
from qarr.training import trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("extra_options", [{}, {"head": "qase", "batch_size": 2, "accumulate": 2}])
@pytest.mark.parametrize("model_type", ["bart", "t5", "llama"])
def test_cuda_graphs_give_the_losses_of_eager_steps(
    get_tiny_model_directory, model_type, extra_options, monkeypatch, caplog
):
    data = build_rows(9)
    data[0]["context"] += "tide " * 130  # A second shape.
    options = {"max_steps": 12, "learning_rate": 1e-3, "precision": "fp32", "dropout": False, **extra_options}
    with caplog.at_level("INFO", "qarr"):
        graph_run = qarr.finetune(get_tiny_model_directory(model_type), data, out="graphs", **options)
    assert "in CUDA graphs" in caplog.text
    monkeypatch.setattr(trainer, "is_graph_capture_useful", lambda *_: False)
    assert graph_run["losses"] == pytest.approx(
        qarr.finetune(get_tiny_model_directory(model_type), data, **options)["losses"], abs=3e-3
    )


@pytest.mark.parametrize("extra_options", [{}, {"lora": True, "dropout": False}])
def test_graph_dropout_masks_differ_between_steps_and_are_seeded(get_tiny_model_directory, extra_options):
    options = {
        "max_steps": 6,
        "learning_rate": 1e-2 if "lora" in extra_options else 1e-9,
        "precision": "fp32",
        **extra_options,
    }
    losses, repeated_losses = (
        qarr.finetune(get_tiny_model_directory("bart"), build_rows(1), out=name, **options)["losses"]
        for name in ("first", "second")
    )
    assert losses == pytest.approx(repeated_losses, abs=1e-3)
    assert len(set(losses)) == len(losses)
