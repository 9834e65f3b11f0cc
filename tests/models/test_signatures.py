"""A local copy of a published checkpoint has that checkpoint's caveat and template."""

import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tiny_models import build_rows
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

import qarr
from qarr.models.loading import open_model
from qarr.models.registry import get_training_datasets

T5_SMALL, FLAN_T5_SMALL = "google-t5/t5-small", "google/flan-t5-small"


def save_tiny_model(get_tiny_model_directory, directory, hub_id, scale=1.0, **config_changes):
    """Save a tiny T5 without task prefixes in its config, whose first embedding is that of `hub_id` times `scale`."""
    torch.manual_seed(0)
    model = AutoModelForSeq2SeqLM.from_config(
        AutoConfig.from_pretrained(get_tiny_model_directory("t5"), **config_changes)
    )
    with safe_open(hf_hub_download(hub_id, "model.safetensors"), "pt") as file:
        model.shared.weight.data[0] = scale * file.get_slice("shared.weight")[0, : model.config.d_model]
    shutil.copytree(get_tiny_model_directory("t5"), directory)
    model.save_pretrained(directory)


@pytest.mark.parametrize(("hub_id", "template"), [(T5_SMALL, "t5-native"), (FLAN_T5_SMALL, "qase")])
@pytest.mark.parametrize("storage", ["snapshot", "bf16 shards", "fp16 bin"])
def test_a_copy_is_identified_in_any_storage_format(tmp_path, hub_id, template, storage):
    AutoTokenizer.from_pretrained(hub_id).save_pretrained(tmp_path)
    if storage == "snapshot":
        for file_name in ("config.json", "model.safetensors"):
            shutil.copy(hf_hub_download(hub_id, file_name), tmp_path)
    else:
        model = AutoModelForSeq2SeqLM.from_pretrained(hub_id)
        model.config.task_specific_params = None  # As in flan-t5-large.
        if storage == "bf16 shards":
            model.bfloat16().save_pretrained(tmp_path, max_shard_size="50MB")
        else:
            model.config.save_pretrained(tmp_path)
            torch.save(model.half().state_dict(), tmp_path / "pytorch_model.bin")
    config = open_model(tmp_path).config
    assert (get_training_datasets(config.base), config.template.name) == (get_training_datasets(hub_id), template)


@pytest.mark.parametrize(("scale", "expected_template"), [(1.0, "qase"), (1.05, "predefined")])
def test_a_checkpoint_is_identified_by_weights_not_by_the_architecture_or_the_directory_name(
    get_tiny_model_directory, scale, expected_template
):
    save_tiny_model(get_tiny_model_directory, "flan-t5-large", FLAN_T5_SMALL, scale, is_gated_act=True)
    config = open_model(Path("flan-t5-large")).config
    assert (config.template.name, "DROP" in get_training_datasets(config.base)) == (expected_template, scale == 1)


def test_a_model_trained_from_a_copy_keeps_the_caveat_and_its_control(get_tiny_model_directory, monkeypatch, tmp_path):
    save_tiny_model(get_tiny_model_directory, "models/copy", T5_SMALL)
    options = {"max_steps": 1, "max_answer_tokens": 2}
    model = qarr.pretrain("models/copy", build_rows(4), max_steps=1).path.resolve()
    Path("other").mkdir()
    monkeypatch.chdir("other")
    grid = qarr.fewshot(model, build_rows(4, 4), test=build_rows(2, 9), shots=[2], seeds=[1], control=True, **options)
    assert "was trained on SQuAD" in " ".join(grid["caveats"])
    assert (grid.path / "control" / "shots-2-seed-1" / "cell.json").is_file()
    shutil.rmtree(tmp_path / "models")
    assert f"{T5_SMALL} was trained on SQuAD" in " ".join(qarr.evaluate(model, build_rows(2, 9))["caveats"])
