import json
import os
import shutil
import stat
from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from transformers import AutoModelForSeq2SeqLM

from qarr import QarrError
from qarr.models import device
from qarr.models.config import PromptConfig
from qarr.models.device import configure_process, select_device
from qarr.models.loading import open_model

CPU = torch.device("cpu")


def compute_logits(model):
    return model(input_ids=torch.tensor([[100, 200, 1]]), decoder_input_ids=torch.tensor([[0, 100]])).logits


def copy_model(source, target, **config_changes):
    shutil.copytree(source, target)
    path = target / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | config_changes))
    return target


def test_flan_t5_keeps_its_output_layer_through_load_save_and_reload(tmp_path):
    expected = compute_logits(AutoModelForSeq2SeqLM.from_pretrained("google/flan-t5-small"))
    loader = open_model("flan-t5-small")
    model = loader.load_model(CPU)
    model.tie_weights()
    assert torch.equal(compute_logits(model), expected)
    loader.save_model(model, loader.config, tmp_path)
    assert torch.equal(compute_logits(open_model(tmp_path).load_model(CPU)), expected)
    assert torch.equal(compute_logits(AutoModelForSeq2SeqLM.from_pretrained(tmp_path)), expected)


@pytest.mark.parametrize(
    ("model", "template", "max_length"),
    [("bart", "predefined", 1024), ("t5-small", "t5-native", 512), ("flan-t5-small", "qase", 512)],
)
def test_an_untrained_checkpoint_gets_its_own_template_and_limit(model, template, max_length):
    config = open_model(model).config
    assert (config.template.name, config.max_length) == (template, max_length)


def test_a_mask_id_outside_the_embedding_table_is_rejected(get_tiny_model_directory, tmp_path):
    directory = copy_model(get_tiny_model_directory("bart"), tmp_path / "cnn", vocab_size=50264)
    with pytest.raises(QarrError, match="no usable mask"):
        open_model(directory)
    assert not open_model(directory, PromptConfig(template="t5-native")).config.template.has_mask


def test_weights_stored_in_half_precision_load_as_fp32(get_tiny_model_directory, tmp_path):
    loader = open_model(get_tiny_model_directory("t5"))
    loader.save_model(loader.load_model(CPU).half(), loader.config, tmp_path)
    assert open_model(tmp_path).load_model(CPU).dtype == torch.float32


@pytest.mark.parametrize(("has_bf16", "precision"), [(True, "bf16"), (False, "fp32")])
def test_bf16_only_where_the_cpu_has_it(monkeypatch, has_bf16, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bf16})
    assert select_device("cpu").precision == precision


def test_mmap_is_disabled_by_an_option_that_every_glibc_accepts(monkeypatch):
    options = {}
    monkeypatch.setattr(device.platform, "libc_ver", lambda: ("glibc", "2.31"))
    monkeypatch.setattr(device.ctypes, "CDLL", lambda _: SimpleNamespace(mallopt=options.__setitem__))
    monkeypatch.setattr(os, "environ", os.environ.copy())
    configure_process()
    trim_threshold, mmap_max = -1, -4
    assert options == {mmap_max: 0, trim_threshold: 2**31 - 1}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes")
@pytest.mark.parametrize("umask", [0o022, 0o007])
def test_the_umask_sets_the_mode_of_every_saved_file(get_tiny_model_directory, tmp_path, umask):
    loader = open_model(get_tiny_model_directory("t5"))
    model, head = loader.load_model(CPU), loader.load_head("qase", 0, CPU)
    previous_umask = os.umask(umask)
    try:
        loader.save_model(model, replace(loader.config, head="qase"), tmp_path, head)
    finally:
        os.umask(previous_umask)
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o666 & ~umask}


def test_a_checkpoint_with_only_spiece_model_and_bin_weights_loads(get_tiny_model_directory, tmp_path, monkeypatch):
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    shutil.copy(get_tiny_model_directory("t5") / "config.json", tmp_path)
    shutil.copy(hf_hub_download("google-t5/t5-small", "spiece.model"), tmp_path)
    torch.save(load_file(get_tiny_model_directory("t5") / "model.safetensors"), tmp_path / "pytorch_model.bin")
    actual, expected = open_model(tmp_path), open_model(get_tiny_model_directory("t5"))
    text = "The pier opened in 1998. <extra_id_0>"
    assert actual.adapter.tokenizer(text).input_ids == expected.adapter.tokenizer(text).input_ids
    assert torch.equal(compute_logits(actual.load_model(CPU)), compute_logits(expected.load_model(CPU)))
    assert os.environ["DISABLE_SAFETENSORS_CONVERSION"] == "1"


def test_every_token_that_contains_a_newline_is_a_stop_token(get_tiny_model_directory):
    adapter, tokens = open_model(get_tiny_model_directory("llama")).adapter, [".\n", "%\n\n", "%%%."]
    adapter.tokenizer.add_tokens(tokens)
    stop_ids = adapter.build_affixes([], [], "continue", has_mask=False).stop_ids
    assert [token_id in stop_ids for token_id in adapter.tokenizer.convert_tokens_to_ids(tokens)] == [True, True, False]


def test_fp16_is_rejected():
    with pytest.raises(QarrError, match=r"precision must be.*fp16"):
        select_device("cpu", "fp16")


def test_a_damaged_directory_is_rejected_with_the_cause(get_tiny_model_directory, tmp_path):
    truncated = copy_model(get_tiny_model_directory("bart"), tmp_path / "truncated")
    (truncated / "model.safetensors").write_bytes(b"half a file")
    with pytest.raises(QarrError, match="Could not load"):
        open_model(truncated).load_model(CPU)
    with pytest.raises(QarrError, match="lacks weights"):
        open_model(copy_model(get_tiny_model_directory("bart"), tmp_path / "deeper", encoder_layers=2)).load_model(CPU)
    (truncated / "tokenizer.json").unlink()
    with pytest.raises(QarrError, match="tokenizer"):
        open_model(truncated)


def test_a_format_1_model_config_loads_with_all_fields(get_tiny_model_directory, tmp_path):
    template = {"name": "old", "input": "{context} {question}", "target": "{answer}", "separator": " | "}
    stage = {"kind": "finetune", "data": "labels.csv", "steps": 32, "questions": ["a" * 16], "passages": ["b" * 16]}
    stored = {"base": "google-t5/t5-small", "template": template | {"unanswerable": "none"}, "objective": "fill"}
    stored |= {"max_length": 99, "max_answer_tokens": 9, "grounding": "free", "lists": True, "abstains": True}
    directory = copy_model(get_tiny_model_directory("t5"), tmp_path / "old")
    (directory / "qarr-model.json").write_text(json.dumps({"format": 1, **stored, "history": [stage]}))
    defaults = {"head": "none", "calibration": None, "template": stored["template"] | {"lists": False}}
    history = (stage | {"fingerprints": (), "generators": ()},)
    assert asdict(open_model(directory).config) == {**stored, **defaults, "history": history}


def test_a_newer_format_is_rejected(get_tiny_model_directory, tmp_path):
    directory = copy_model(get_tiny_model_directory("bart"), tmp_path / "directory")
    (directory / "qarr-model.json").write_text('{"format": 99}')
    with pytest.raises(QarrError, match=r"format 99.*Upgrade"):
        open_model(directory)


def test_a_load_error_names_the_option_of_the_model(monkeypatch):
    monkeypatch.setattr("qarr.models.loading.is_offline", lambda _: True)
    with pytest.raises(QarrError, match="or give --q2-answerer a local directory"):
        open_model("acme/missing", option="--q2-answerer")
