import pytest
from tiny_models import build_rows

import qarr
from qarr.training import tracking


def test_losses_are_logged_to_tensorboard_only_with_log_to(get_tiny_model_directory):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    assert not list(qarr.finetune(get_tiny_model_directory("t5"), build_rows(4), max_steps=1).path.glob("*/"))
    run = qarr.finetune(get_tiny_model_directory("t5"), build_rows(4), max_steps=3, log_to=["tensorboard"])
    scalars = events.EventAccumulator(str(run.path / "tensorboard")).Reload().Scalars("loss")
    assert [event.step for event in scalars] == [1, 2, 3]
    assert [event.value for event in scalars] == pytest.approx(run["losses"], abs=1e-4)


def test_losses_are_logged_to_wandb(get_tiny_model_directory, monkeypatch):
    wandb = pytest.importorskip("wandb")
    monkeypatch.setenv("WANDB_MODE", "disabled")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    wandb_runs, init = [], wandb.init
    monkeypatch.setattr(wandb, "init", lambda **options: wandb_runs.append(init(**options)) or wandb_runs[0])
    run = qarr.finetune(get_tiny_model_directory("t5"), build_rows(4), max_steps=2, log_to=["wandb"])
    assert wandb_runs[0].summary["loss"] == pytest.approx(run["losses"][-1], abs=1e-4)


def test_an_unknown_or_missing_tracker_is_rejected_before_any_work(monkeypatch, run_cli, tmp_path):
    command = ["finetune", "--model", "x/y", "--data", "sample", "--log-to"]
    unknown = run_cli(*command, "comet")
    monkeypatch.setattr(tracking, "find_spec", lambda name: None)
    missing = run_cli(*command, "wandb")
    assert (unknown.returncode, missing.returncode) == (2, 2)
    assert "tensorboard, wandb" in unknown.stderr
    assert "pip install '.[wandb]'" in missing.stderr
    assert not list(tmp_path.iterdir())
