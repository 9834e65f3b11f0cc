import os

import pytest
import torch
from tiny_models import GENERATIVE_MODEL_TYPES, build_example, build_rows, has_same_weights

import qarr
from qarr.errors import TrainingError
from qarr.models.config import PromptConfig
from qarr.models.device import select_device
from qarr.models.loading import open_model
from qarr.training import trainer
from qarr.training.config import TrainingConfig
from qarr.training.features import build_features
from qarr.training.loss import TrainingModule


def patch_forward(monkeypatch, call_count, transform_loss):
    """Apply `transform_loss` to the result of forward pass `call_count`, counted from 1."""
    forward, counter = TrainingModule.forward, iter(range(1, 1000))

    def run_forward(*args):
        loss = forward(*args)
        return transform_loss(loss) if next(counter) == call_count else loss

    monkeypatch.setattr(TrainingModule, "forward", run_forward)


def raise_interrupt(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("model_type", GENERATIVE_MODEL_TYPES)
def test_accumulated_micro_batches_give_the_gradient_of_one_batch(get_tiny_model_directory, model_type, monkeypatch):
    loader = open_model(get_tiny_model_directory(model_type), PromptConfig(template="t5-native"))
    device_config = select_device("cpu", "fp32")
    long_text = "tide " * 29 + "mark"
    features, _ = build_features(
        loader.prompt_encoder, [build_example("In Oslo", "Oslo")] * 2 + [build_example(long_text, long_text)] * 2
    )
    monkeypatch.setattr(trainer, "_MAX_GRADIENT_NORM", 1e9)
    monkeypatch.setattr(torch.optim.AdamW, "zero_grad", lambda self, set_to_none=True: None)

    def compute_gradient(**options):
        head = loader.load_head("qase", 0, device_config.device)
        module = TrainingModule(loader.load_model(device_config.device), head, loader.adapter, device_config)
        trainer.run_training_loop(module, features, 1, TrainingConfig(dropout=False, **options))
        return torch.cat([weight.grad.flatten() for weight in module.parameters() if weight.grad is not None])

    expected = compute_gradient(batch_size=4)
    assert expected.norm() > 0
    torch.testing.assert_close(compute_gradient(batch_size=2, accumulate=2), expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("extra_options", [{}, {"dropout": False}, {"lora": True, "head": "qase"}])
def test_a_run_resumed_after_step_6_equals_an_uninterrupted_run(
    get_tiny_model_directory, monkeypatch, tmp_path, caplog, extra_options
):
    options = {"max_steps": 10, "save_every": 0, "device": "cpu", **extra_options}
    expected = qarr.pretrain(get_tiny_model_directory("t5"), build_rows(14), out="uninterrupted", **options)
    patch_forward(monkeypatch, 7, raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        qarr.pretrain(get_tiny_model_directory("t5"), build_rows(14), out="resumed", **options)
    with pytest.raises(qarr.QarrError, match="unfinished"):
        qarr.Reader.load("resumed")
    (tmp_path / "resumed" / "checkpoint.pt.partial").write_bytes(b"killed while writing")
    with caplog.at_level("INFO", "qarr"):
        resumed = qarr.pretrain(get_tiny_model_directory("t5"), build_rows(14), out="resumed", **options)
    assert "Resuming after step 6" in caplog.text
    assert resumed["losses"] == expected["losses"]
    assert has_same_weights(expected, resumed)
    assert not has_same_weights(expected, get_tiny_model_directory("t5"))
    assert not list(resumed.path.glob("checkpoint*"))


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_checkpoint(get_tiny_model_directory, monkeypatch):
    patch_forward(monkeypatch, 3, lambda loss: loss * float("nan"))
    with pytest.raises(TrainingError, match="step 3"):
        qarr.pretrain(get_tiny_model_directory("t5"), build_rows(8), out="run", max_steps=5, save_every=0, device="cpu")
    checkpoint = torch.load("run/checkpoint.pt")
    assert len(checkpoint["losses"]) == 2
    assert all(weight.isfinite().all() for weight in checkpoint["network"].values())


def test_a_nan_loss_exits_1(get_tiny_model_directory, monkeypatch, run_cli):
    patch_forward(monkeypatch, 1, lambda loss: loss * float("nan"))
    result = run_cli("finetune", "--model", get_tiny_model_directory("t5"), "--data", "sample")
    assert (result.returncode, "step 1" in result.stderr) == (1, True)


@pytest.mark.parametrize("model_type", GENERATIVE_MODEL_TYPES)
def test_bf16_trains_fp32_weights_and_the_loss_decreases(get_tiny_model_directory, model_type):
    run = qarr.finetune(
        get_tiny_model_directory(model_type), build_rows(2), max_steps=4, learning_rate=0.01, precision="bf16"
    )
    assert run["losses"][-1] < run["losses"][0]
    assert '"dtype": "float32"' in (run.path / "config.json").read_text()
    context = "In Oslo."
    actual, expected = (
        qarr.Reader.load(os.fspath(run), precision=precision).answer("Where?", context)
        for precision in ("bf16", "fp32")
    )
    assert actual.answer == expected.answer
    assert actual.answer and actual.answer in context
    assert actual.confidence == pytest.approx(expected.confidence, rel=0.5)


@pytest.mark.parametrize("damage", ["truncated", "empty", "text", "missing weight", "nan"])
def test_a_damaged_checkpoint_is_named_and_deleting_it_restarts_the_run(
    get_tiny_model_directory, monkeypatch, tmp_path, damage
):
    options = {"out": "run", "max_steps": 3, "save_every": 0, "device": "cpu"}
    patch_forward(monkeypatch, 2, raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        qarr.pretrain(get_tiny_model_directory("t5"), build_rows(8), **options)
    path = tmp_path / "run" / "checkpoint.pt"
    if damage in ("missing weight", "nan"):
        checkpoint = torch.load(path)
        name, weight = checkpoint["network"].popitem()
        if damage == "nan":
            checkpoint["network"][name] = weight * torch.nan
        torch.save(checkpoint, path)
    else:
        path.write_bytes({"truncated": path.read_bytes()[:5000], "empty": b"", "text": b"not a checkpoint"}[damage])
    with pytest.raises(qarr.QarrError, match=r"checkpoint\.pt is damaged"):
        qarr.pretrain(get_tiny_model_directory("t5"), build_rows(8), **options)
    path.unlink()
    assert len(qarr.pretrain(get_tiny_model_directory("t5"), build_rows(8), **options)["losses"]) == 3


def test_the_parameter_count_is_logged_once_per_command(get_tiny_model_directory, caplog):
    options = {"shots": [2], "seeds": [1, 2], "max_steps": 1, "max_answer_tokens": 2, "zero_shot": False}
    with caplog.at_level("INFO", "qarr"):
        for command_count in (1, 2):
            qarr.fewshot(
                get_tiny_model_directory("t5"),
                build_rows(4),
                test=build_rows(2, 9),
                out=f"grid-{command_count}",
                **options,
            )
            assert caplog.text.count("trainable parameters") == command_count
