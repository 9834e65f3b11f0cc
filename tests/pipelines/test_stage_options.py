"""Pipeline keys derive from function signatures, so these tests pin them."""

import pytest

from qarr import QarrError
from qarr.pipelines.stages import COMMANDS

DATASET_KEYS = "data split format columns encoding documents no_answer_text lenient out"
MODEL_KEYS = f"{DATASET_KEYS} model template max_length device precision"
TRAINING_KEYS = (
    f"{MODEL_KEYS} objective save_every log_to max_steps epochs batch_size accumulate learning_rate dropout "
    "train_embeddings head beta lora blend"
)
INFERENCE_KEYS = "grounding decoding no_answer_threshold max_windows max_answer_tokens"
EXPECTED_KEYS = {
    "augment": f"{DATASET_KEYS} ratio template ask cloze passages limit seed exclude unanswerable paraphrase "
    "paraphrase_generator paraphrase_prompt paraphrase_encoder paraphrase_similarity device precision",
    "pretrain": f"{TRAINING_KEYS} seed calibration_data",
    "finetune": f"{TRAINING_KEYS} seed calibration_data",
    "train": f"{DATASET_KEYS} model time plan seed device precision",
    "fewshot": f"{TRAINING_KEYS} shots seeds test limit zero_shot control keep_models {INFERENCE_KEYS} ray jobs",
    "evaluate": f"{MODEL_KEYS} limit endpoint concurrency min_confidence {INFERENCE_KEYS}",
    "score": f"{DATASET_KEYS} predictions metric predictions_encoding q2_generator q2_prompt q2_answerer q2_nli "
    "q2_parser device precision limit name",
    "report": "runs out baseline",
}
# Keys, a valid TOML value, its converted value and an invalid value. Any other key takes a string.
VALUE_CASES = [
    ("cloze limit seed max_length max_steps batch_size accumulate max_answer_tokens jobs concurrency", 2, 2, 2.5),
    ("max_windows paraphrase", 2, 2, 2.5),
    ("ratio save_every epochs learning_rate beta blend min_confidence no_answer_threshold unanswerable", 1, 1.0, "1"),
    ("time paraphrase_similarity", 1, 1.0, "1"),
    ("dropout train_embeddings lora zero_shot control keep_models lenient", True, True, 1),
    ("shots seeds", 16, [16], "16"),
    ("log_to runs", ["a"], ["a"], "a"),
    ("data test passages exclude calibration_data", [{"question": "a"}], [{"question": "a"}], None),
    ("columns", {"question": "a"}, {"question": "a"}, None),
]


@pytest.mark.parametrize("name", COMMANDS)
def test_option_keys_are_stable(name):
    assert set(COMMANDS[name].option_types) == set(EXPECTED_KEYS[name].split())


@pytest.mark.parametrize("name", COMMANDS)
def test_option_types_are_stable(name):
    cases = {key: case for keys, *case in VALUE_CASES for key in keys.split()}
    for key in EXPECTED_KEYS[name].split():
        value, expected, invalid_value = cases.get(key, ("a", "a", 1))
        assert repr(COMMANDS[name].convert_option(key, value)) == repr(expected), key
        if invalid_value is not None:
            with pytest.raises(QarrError, match=f"{key} can't be"):
                COMMANDS[name].convert_option(key, invalid_value)
