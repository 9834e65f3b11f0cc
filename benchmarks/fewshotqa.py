"""FewshotQA's recipe (Chada and Natarajan 2021) for one few-shot trial, on stock transformers.

25 epochs in batches of 2, in fp32, with the whole target generated. Batches are padded to their longest row, not to
the published 800 tokens.
"""

from tempfile import TemporaryDirectory

import torch
import transformers

import qarr

_EPOCH_COUNT, _BATCH_SIZE, _LEARNING_RATE = 25, 2, 2e-5
_TEST_BATCH_SIZE, _MAX_INPUT_TOKENS, _MAX_TARGET_TOKENS = 16, 800, 50


def run_trial(
    model_name: str, train_examples: qarr.Examples, test_examples: qarr.Examples, seed: int, *, sort: bool = False
) -> float:
    """Return the test F1. `sort` batches questions by length, unlike the recipe: the same answers, in less time."""
    transformers.set_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(model_name, dtype=torch.float32)
    mask_token = "<extra_id_0>" if tokenizer.mask_token is None else tokenizer.mask_token

    def format_input(example: qarr.Example) -> str:
        return f"Question: {example.question} Answer: {mask_token}. Context: {example.context}"

    def format_target(example: qarr.Example) -> str:
        answer = example.references[0][0]
        return f"Question: {example.question} Answer: {answer}." if tokenizer.mask_token else f"{mask_token} {answer}."

    truncation = {"truncation": True, "max_length": _MAX_INPUT_TOKENS}
    with TemporaryDirectory() as directory:
        arguments = transformers.Seq2SeqTrainingArguments(
            directory,
            num_train_epochs=_EPOCH_COUNT,
            per_device_train_batch_size=_BATCH_SIZE,
            learning_rate=_LEARNING_RATE,
            lr_scheduler_type="constant",
            seed=seed,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
        )
        features = [
            tokenizer(format_input(example), text_target=format_target(example), **truncation)
            for example in train_examples
        ]
        trainer = transformers.Seq2SeqTrainer(
            model, arguments, transformers.DataCollatorForSeq2Seq(tokenizer), features
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()

    model.eval()
    model.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=model.config.decoder_start_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
        max_new_tokens=_MAX_TARGET_TOKENS,
    )
    ordered_examples = (
        sorted(test_examples, key=lambda example: len(tokenizer(format_input(example)).input_ids))
        if sort
        else test_examples
    )
    answers = {}
    for start_index in range(0, len(ordered_examples), _TEST_BATCH_SIZE):
        batch = ordered_examples[start_index : start_index + _TEST_BATCH_SIZE]
        inputs = tokenizer(
            [format_input(example) for example in batch], padding=True, return_tensors="pt", **truncation
        )
        texts = tokenizer.batch_decode(model.generate(**inputs.to(model.device)), skip_special_tokens=True)
        answers |= {
            example.id: text.split("Answer:")[-1].strip(" .") for example, text in zip(batch, texts, strict=True)
        }
    return qarr.score(answers, test_examples)["f1"]
