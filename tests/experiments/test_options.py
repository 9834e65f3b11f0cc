"""The keywords that commands derive from configuration classes."""

import subprocess
import sys
from dataclasses import dataclass
from pydoc import render_doc

import pytest

import qarr
from qarr.commands.options import accept_options, build_config, get_option_types
from qarr.evaluation.evaluator import get_inference_overrides
from qarr.evaluation.summary import summarize_scores
from qarr.inference.config import InferenceConfig


@dataclass(frozen=True)
class SearchConfig:
    beam_count: int = 1
    seed: int = 0


@accept_options(SearchConfig, exclude=["seed"])
def build_search_config(model: str, **options):
    return build_config(SearchConfig, options)


def test_config_fields_become_keywords():
    assert get_option_types(build_search_config) == {"model": str, "beam_count": int}
    assert build_search_config("t5", beam_count=3) == SearchConfig(beam_count=3)
    with pytest.raises(qarr.QarrError, match="Unknown keyword argument 'seed'"):
        build_search_config("t5", seed=1)


def test_help_lists_the_derived_keywords():
    assert "batch_size: int = 4" in render_doc(qarr.fewshot)


def test_fewshot_suggests_seeds_for_seed():
    with pytest.raises(qarr.QarrError, match="Did you mean 'seeds'"):
        qarr.fewshot("t5", "sample", seed=1)


def test_only_non_default_inference_options_are_overrides():
    assert get_inference_overrides(InferenceConfig()) == {}
    assert get_inference_overrides(InferenceConfig(min_confidence=0.5)) == {"min_confidence": 0.5}


def test_summary_omits_empty_scores_and_has_no_deviation_for_one_value():
    assert summarize_scores({"f1": [1, 2, 3]}) == {"f1_mean": 2, "f1_std": 1, "f1": [1, 2, 3]}
    assert summarize_scores({"f1": [5], "tag_f1": []}) == {"f1_mean": 5, "f1_std": None, "f1": [5]}


def test_importing_augment_and_evaluate_does_not_import_torch():
    script = "import sys, qarr; qarr.augment, qarr.evaluate; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
