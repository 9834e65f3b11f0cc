"""A damaged model directory is rejected with an error that names the file."""

import json
import re
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny_models import build_rows
from transformers import AutoConfig, AutoModelForSeq2SeqLM

import qarr
from qarr.models.loading import open_model

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def saved_model(get_tiny_model_directory, tmp_path_factory):
    directory, loader = tmp_path_factory.mktemp("saved"), open_model(get_tiny_model_directory("t5"))
    config = AutoConfig.from_pretrained(get_tiny_model_directory("t5"), num_layers=2)
    torch.manual_seed(0)
    model, head = AutoModelForSeq2SeqLM.from_config(config), loader.load_head("qase", 0, CPU)
    loader.save_model(model, replace(loader.config, head="qase"), directory, head)
    return directory


@pytest.fixture
def model_directory(saved_model, tmp_path):
    return shutil.copytree(saved_model, tmp_path / "copy")


def load_model(directory):
    loader = open_model(directory)
    return loader.load_model(CPU), loader.load_head("qase", 0, CPU)


@pytest.mark.parametrize(
    "file_name",
    ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors", "qarr-head.safetensors"],
)
def test_a_truncated_file_is_named_in_the_error(model_directory, file_name):
    path = model_directory / file_name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(qarr.QarrError, match=f"from {re.escape(file_name)}:"):
        load_model(model_directory)


@pytest.mark.parametrize("file_name", ["config.json", "tokenizer.json", "tokenizer_config.json"])
def test_json_with_the_wrong_structure_is_named_in_the_error(model_directory, file_name):
    (model_directory / file_name).write_text("[1]")
    with pytest.raises(qarr.QarrError, match=re.escape(file_name)):
        load_model(model_directory)


@pytest.mark.parametrize("changes", [{"d_ff": 64}, {"num_layers": 1}, {"num_layers": 3}, {"d_model": "wide"}])
def test_a_config_that_does_not_match_the_weights_is_named_in_the_error(model_directory, changes):
    path = model_directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(qarr.QarrError, match=r"config\.json"):
        load_model(model_directory)


@pytest.mark.parametrize("file_name", ["model.safetensors", "qarr-head.safetensors"])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_non_finite_weight_is_named_in_the_error(model_directory, saved_model, file_name, value):
    tensors = {name: tensor.clone() for name, tensor in load_file(saved_model / file_name).items()}
    tensors[min(tensors)].view(-1)[3] = value
    save_file(tensors, model_directory / file_name)
    with pytest.raises(qarr.QarrError, match=f"{re.escape(file_name)} is not finite"):
        load_model(model_directory)


def test_a_head_of_another_shape_is_named_in_the_error(model_directory):
    save_file({"tagger.weight": torch.zeros(3)}, model_directory / "qarr-head.safetensors")
    with pytest.raises(qarr.QarrError, match=r"qarr-head\.safetensors"):
        load_model(model_directory)


def test_a_trained_model_without_its_model_config_is_rejected(get_tiny_model_directory):
    options = {"max_steps": 1, "max_answer_tokens": 2}
    finetuned = qarr.finetune(get_tiny_model_directory("t5"), build_rows(4), max_steps=1)
    grid = qarr.fewshot(
        get_tiny_model_directory("t5"),
        build_rows(4),
        test=build_rows(2, 9),
        shots=[2],
        seeds=[1],
        keep_models=True,
        **options,
    )
    for directory in (finetuned.path, grid.path / "shots-2-seed-1" / "model"):
        (directory / "qarr-model.json").unlink()
        with pytest.raises(qarr.QarrError, match=r"is damaged.*qarr-model\.json"):
            qarr.evaluate(directory, build_rows(4))
