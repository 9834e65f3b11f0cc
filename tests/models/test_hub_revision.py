"""A Hub model's revision is that of its snapshot in the cache."""

from huggingface_hub import try_to_load_from_cache
from tiny_models import ENCODERS

from qarr.models.pretrained import get_hub_revision


def test_hub_model_has_a_revision_and_a_directory_has_none(get_tiny_model_directory):
    assert get_hub_revision(str(get_tiny_model_directory("roberta"))) is None  # It downloads the real tokenizer.
    revision = get_hub_revision(ENCODERS["roberta"])
    assert len(revision) == 40
    assert try_to_load_from_cache(ENCODERS["roberta"], "config.json", revision=revision)
