"""Tiny models and a few examples for testing logic."""

import os

import torch
from led_from_bart import led_from_bart
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForQuestionAnswering,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    BartConfig,
    LlamaConfig,
    T5Config,
)

import qarr

SEQ2SEQ_MODEL_TYPES = ["bart", "t5", "led"]
TOKENIZERS = {"bart": "facebook/bart-base", "t5": "google-t5/t5-small", "llama": "HuggingFaceTB/SmolLM2-135M-Instruct"}
ENCODERS = {
    "roberta": "FacebookAI/roberta-base",
    "bert": "google-bert/bert-base-uncased",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
}
GENERATIVE_MODEL_TYPES = [*SEQ2SEQ_MODEL_TYPES, "llama"]


def build_model(model_type, parent):
    directory = parent / model_type
    if model_type == "led":
        led_from_bart(str(build_model("bart", parent)), directory, window=32, copies=8)
        return directory
    if directory.exists():
        return directory
    if model_type.removeprefix("bare-").removeprefix("deep-") in ENCODERS:
        return build_encoder(model_type, directory)
    if model_type == "bart":
        sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
        both = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in sizes.items()}
        config = BartConfig(d_model=16, max_position_embeddings=256, init_std=0.3, **both)
    elif model_type == "llama":
        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = LlamaConfig(
            vocab_size=49152, max_position_embeddings=512, initializer_range=0.3, pad_token_id=2, **sizes
        )
    else:
        config = T5Config(d_model=16, d_kv=8, d_ff=32, num_layers=1, num_heads=2, decoder_start_token_id=0)
    torch.manual_seed(0)
    model = get_auto_class(config).from_config(config)
    if model_type == "t5":  # With embeddings of full size it only repeats the token before.
        model.shared.weight.data *= 0.1
    model.save_pretrained(directory)
    AutoTokenizer.from_pretrained(TOKENIZERS[model_type]).save_pretrained(directory)
    return directory


def build_encoder(name, directory):
    """Save a QA model, or with the prefix "bare-" a masked language model, that has a real tokenizer.

    It has one layer, or with the prefix "deep-" three.
    """
    model_type = name.removeprefix("bare-").removeprefix("deep-")
    tokenizer = AutoTokenizer.from_pretrained(ENCODERS[model_type])
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    sizes["num_hidden_layers"] = 3 if name.startswith("deep-") else 1
    position_count = 512 if model_type == "bert" else 514
    config = AutoConfig.for_model(
        model_type, vocab_size=len(tokenizer), max_position_embeddings=position_count, initializer_range=0.3, **sizes
    )
    torch.manual_seed(0)
    model_class = AutoModelForMaskedLM if name.startswith("bare-") else AutoModelForQuestionAnswering
    model_class.from_config(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory


def get_auto_class(config):
    if config.model_type in ENCODERS:
        return AutoModelForQuestionAnswering
    return AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM


def build_rows(count, start_index=0):
    """Flat rows, each on a passage of its own, with questions and passages of several lengths."""
    return [
        {
            "id": f"q{index}",
            "question": f"Which town {'really ' * (index % 3)}has pier {index}?",
            "context": f"Pier {index} stands in {town}. {'The tide is slow there. ' * (index % 4)}",
            "answer": town,
        }
        for index in range(start_index, start_index + count)
        for town in [("Oslo", "Bergen", "Port Ellen")[index % 3]]
    ]


def build_example(context, answer, question="Where is it?"):
    key = "answer" if isinstance(answer, str) else "answer_spans"
    return qarr.load_examples([{"question": question, "context": context, key: answer}])[0]


def load_weights(directory):
    return (
        get_auto_class(AutoConfig.from_pretrained(os.fspath(directory)))
        .from_pretrained(os.fspath(directory))
        .state_dict()
    )


def has_same_weights(directory, other_directory):
    weights, other_weights = load_weights(directory), load_weights(other_directory)
    return all(torch.equal(weights[name], other_weights[name]) for name in weights)
