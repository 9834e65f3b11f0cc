import json

import pytest
import torch
from safetensors.torch import load_file
from tiny_models import TOKENIZERS, build_rows

import qarr


@pytest.mark.parametrize(("model_type", "lora"), [*((model_type, False) for model_type in TOKENIZERS), ("bart", True)])
def test_the_saved_weights_interpolate_the_initial_and_the_trained_weights(get_tiny_model_directory, model_type, lora):
    def train_weights(blend):
        options = {"max_steps": 2, "learning_rate": 0.01, "train_embeddings": not lora, "lora": lora, "device": "cpu"}
        return load_file(
            qarr.finetune(get_tiny_model_directory(model_type), build_rows(4), blend=blend, **options).path
            / "model.safetensors"
        )

    initial, trained, blended = train_weights(1), train_weights(0), train_weights(0.25)
    torch.testing.assert_close(initial, load_file(get_tiny_model_directory(model_type) / "model.safetensors"))
    assert any((initial[name] - trained[name]).abs().max() > 1e-3 for name in initial)
    torch.testing.assert_close(blended, {name: 0.25 * initial[name] + 0.75 * trained[name] for name in initial})


def test_a_report_distinguishes_a_blended_grid_from_one_of_an_earlier_release(get_tiny_model_directory, run_cli):
    grid_options = {"shots": [4], "seeds": [1], "max_steps": 1, "limit": 2, "zero_shot": False}
    manifest_path = (
        qarr.fewshot(get_tiny_model_directory("bart"), "sample", out="old", **grid_options).path / "qarr-run.json"
    )
    record = json.loads(manifest_path.read_text())
    del record["settings"]["blend"]
    record["settings"]["qarr"] = "0.3.0"
    manifest_path.write_text(json.dumps(record))

    assert (
        qarr.fewshot(get_tiny_model_directory("bart"), "sample", out="old", **grid_options).result == record["result"]
    )
    with pytest.raises(qarr.QarrError, match=r"blend was 0\.0, now 0\.5"):
        qarr.fewshot(get_tiny_model_directory("bart"), "sample", out="old", blend=0.5, **grid_options)
    qarr.fewshot(get_tiny_model_directory("bart"), "sample", out="new", blend=0.5, **grid_options)
    names = [row["name"] for row in qarr.report("old", "new")["tests"][0]["rows"]]
    assert sorted("blend" in name for name in names) == [False, True]

    result = run_cli("fewshot", "--model", get_tiny_model_directory("bart"), "--data", "sample", "--blend", 50)
    assert (result.returncode, "--blend must be between 0 and 1" in result.stderr) == (2, True)
