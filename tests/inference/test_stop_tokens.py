import pytest

from qarr.inference.outputs import DecoderOutput
from qarr.models.loading import open_model
from qarr.models.targets import TargetEncoder
from qarr.models.windows import PromptEncoder


@pytest.mark.parametrize(("stop_token", "expected"), [("%\n\n", "50%"), (" \n", "50"), ("\nQuestion", "50")])
def test_text_before_the_newline_of_a_stop_token_is_kept(get_tiny_model_directory, stop_token, expected):
    loader = open_model(get_tiny_model_directory("llama"))
    tokenizer = loader.adapter.tokenizer
    tokenizer.add_tokens([stop_token])
    encoder = PromptEncoder(loader.adapter, loader.config)
    [passage] = encoder.tokenize_passages(["It rose by 50%."]).values()
    target_encoder = TargetEncoder(encoder)
    output = DecoderOutput(target_encoder, encoder.split_windows(encoder.build_prompt("By how much?"), passage)[0])
    output.ids = target_encoder.encode_answer("50")
    output.append_token(tokenizer.convert_tokens_to_ids(stop_token), 0.0)
    assert output.is_finished
    assert encoder.tokenizer.decode_ids(output.ids) == expected
