"""Build an LED from a BART, as LED-base itself was built, for environments where LED can't be downloaded.

python benchmarks/led_from_bart.py facebook/bart-base led-from-bart
"""

import re
from pathlib import Path

import typer
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, LEDConfig, LEDForConditionalGeneration

_SHARED_CONFIG_KEY = re.compile(
    r"vocab_size|d_model|(en|de)coder_(layers|attention_heads|ffn_dim)|activation_function|.*_token_id"
)
_PROJECTIONS = {"q_proj": "query", "k_proj": "key", "v_proj": "value"}


def led_from_bart(bart: str, out: Path, window: int = 1024, copies: int = 16) -> None:
    bart_model = AutoModelForSeq2SeqLM.from_pretrained(bart)
    position_count = bart_model.config.max_position_embeddings
    config = LEDConfig(
        **{
            key: value
            for key, value in bart_model.config.to_dict().items()
            if _SHARED_CONFIG_KEY.fullmatch(key) and "forced" not in key
        },
        max_encoder_position_embeddings=position_count * copies,
        max_decoder_position_embeddings=position_count,
        attention_window=window,
    )
    weights = {}
    for name, weight in bart_model.state_dict().items():
        name = name.replace("model.", "led.", 1)
        match = re.fullmatch(r"(led\.encoder\..*\.self_attn)\.(\w+)\.(\w+)", name)
        if "embed_positions" in name:
            weights[name] = weight[2:].repeat(copies if ".encoder." in name else 1, 1)
        elif match is None:
            weights[name] = weight
        elif match[2] == "out_proj":
            weights[f"{match[1]}.output.{match[3]}"] = weight
        else:
            for suffix in ("", "_global"):
                weights[f"{match[1]}.longformer_self_attn.{_PROJECTIONS[match[2]]}{suffix}.{match[3]}"] = weight
    led_model = LEDForConditionalGeneration(config)
    led_model.load_state_dict(weights)
    led_model.save_pretrained(out)
    AutoTokenizer.from_pretrained(bart).save_pretrained(out)


if __name__ == "__main__":
    typer.run(led_from_bart)
