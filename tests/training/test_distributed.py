import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from tiny_models import build_rows, load_weights

import qarr
from qarr.models.span_head import HEAD_FILE

# The first attempt is interrupted after step 3, so the second must broadcast the main process's checkpoint.
_INTERRUPT_AND_RESUME_SCRIPT = """
from qarr.cli import main
from qarr.commands import training

def interrupt_at_step_3(losses, step_count, format_step=training.format_step):
    if len(losses) == 3:
        raise InterruptedError
    return format_step(losses, step_count)

training.format_step = interrupt_at_step_3
try:
    main()
except InterruptedError:
    main()
"""


def test_two_processes_match_one_with_the_same_total_batch(get_tiny_model_directory):
    # With 9 rows and 4 rows per step, rank 1 has no features in the last step of an epoch.
    Path("rows.json").write_text(json.dumps(build_rows(9)))
    Path("script.py").write_text(_INTERRUPT_AND_RESUME_SCRIPT)
    options = {"head": "qase", "max_steps": 6, "learning_rate": 1e-3, "device": "cpu", "precision": "fp32"}
    single_run = qarr.pretrain(get_tiny_model_directory("t5"), "rows.json", batch_size=4, dropout=False, **options)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()] + ["--no-dropout"]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "script.py"]
    command = [
        "pretrain",
        "--model",
        get_tiny_model_directory("t5"),
        "--data=rows.json",
        "--batch-size=2",
        "--save-every=0",
        "--json",
    ]
    process = subprocess.run([*launcher, *command, *flags], capture_output=True, text=True, timeout=600)
    assert process.returncode == 0, process.stderr
    assert process.stderr.count("Resuming after step 3") == 1
    assert "deprecated" not in process.stderr
    distributed_result = json.loads(process.stdout)
    assert distributed_result["losses"] == pytest.approx(single_run["losses"], abs=2e-4)
    torch.testing.assert_close(load_weights(distributed_result["out"]), load_weights(single_run), atol=1e-4, rtol=0)
    tagger_weights = [
        load_file(Path(directory, HEAD_FILE))["tagger.weight"] for directory in (distributed_result["out"], single_run)
    ]
    torch.testing.assert_close(*tagger_weights, atol=1e-4, rtol=0)


def test_fewshot_under_torchrun_names_its_parallelism_options(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(qarr.QarrError, match="--jobs or --ray"):
        qarr.fewshot("bart", "sample")
