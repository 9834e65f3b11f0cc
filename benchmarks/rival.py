"""The baseline that an engineer builds without qarr: an extractive reader on stock transformers. It uses no qarr code.

Windows have 512 tokens and overlap by 128. An answer has at most 30 tokens. On a test set with unanswerable questions,
there is no answer when the lowest null score of any window is above the best span's score. Fine-tuning uses every
window, AdamW at 3e-5 with linear decay, batches of 4, and 2 epochs or at least 16 steps.

It writes `predictions.json`, and `predictions-unlimited.json` with no limit on an answer's length, for `qarr score`.
"""

import argparse
import gzip
import json
import math
import random
from pathlib import Path

import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer, get_linear_schedule_with_warmup

MAX_LENGTH, STRIDE, MAX_ANSWER_TOKENS = 512, 128, 30
LEARNING_RATE, BATCH_SIZE, EPOCHS, MIN_STEPS = 3e-5, 4, 2, 16


def read_examples(path):
    """Return the questions of a file in SQuAD's layout, each with its `context`."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        paragraphs = [paragraph for article in json.load(file)["data"] for paragraph in article["paragraphs"]]
    return [question | {"context": paragraph["context"]} for paragraph in paragraphs for question in paragraph["qas"]]


def encode_windows(tokenizer, example):
    return tokenizer(
        example["question"].strip(),
        example["context"],
        truncation="only_second",
        max_length=MAX_LENGTH,
        stride=STRIDE,
        return_overflowing_tokens=True,
    ).encodings


def compute_outputs(model, tokenizer, windows, **labels):
    inputs = {"input_ids": [window.ids for window in windows]}
    if "token_type_ids" in tokenizer.model_input_names:
        inputs["token_type_ids"] = [window.type_ids for window in windows]
    return model(**tokenizer.pad(inputs, return_tensors="pt").to(model.device), **labels)


def find_context_positions(window):
    return [position for position, sequence_id in enumerate(window.sequence_ids) if sequence_id == 1]


def find_label(window, example):
    """Return the positions of the first answer's first and last token, or (0, 0) if `window` lacks it."""
    if not example["answers"]:
        return 0, 0
    start = example["answers"][0]["answer_start"]
    end = start + len(example["answers"][0]["text"])
    positions, offsets = find_context_positions(window), window.offsets
    overlapping = [position for position in positions if offsets[position][1] > start and offsets[position][0] < end]
    is_inside = overlapping and offsets[positions[0]][0] <= start and end <= offsets[positions[-1]][1]
    return (overlapping[0], overlapping[-1]) if is_inside else (0, 0)


def train_model(model, tokenizer, examples, seed):
    torch.manual_seed(seed)
    rng = random.Random(seed)
    features = [(window, find_label(window, row)) for row in examples for window in encode_windows(tokenizer, row)]
    step_count = max(EPOCHS * math.ceil(len(features) / BATCH_SIZE), MIN_STEPS)
    batches = []
    while len(batches) < step_count:
        rng.shuffle(features)
        batches += [features[index : index + BATCH_SIZE] for index in range(0, len(features), BATCH_SIZE)]
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE, weight_decay=0.0, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, 0, step_count)
    model.train()
    for batch in batches[:step_count]:
        windows, labels = zip(*batch, strict=True)
        starts, ends = torch.tensor(labels, device=model.device).T
        compute_outputs(model, tokenizer, windows, start_positions=starts, end_positions=ends).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.eval()


@torch.inference_mode()
def predict_answers(model, tokenizer, example, length_limits, *, can_abstain):
    """Return the argmax answer to `example` for each of `length_limits`."""
    windows = encode_windows(tokenizer, example)
    outputs = compute_outputs(model, tokenizer, windows)
    all_start_logits, all_end_logits = outputs.start_logits.cpu(), outputs.end_logits.cpu()
    null_score = float((all_start_logits[:, 0] + all_end_logits[:, 0]).min())
    best = dict.fromkeys(length_limits, (null_score if can_abstain else -math.inf, ""))
    for window, start_logits, end_logits in zip(windows, all_start_logits, all_end_logits, strict=True):
        positions, offsets = find_context_positions(window), window.offsets
        scores = start_logits[positions, None] + end_logits[None, positions]
        for limit in length_limits:
            is_valid = torch.ones_like(scores, dtype=torch.bool).triu().tril(limit - 1)
            score, index = scores.masked_fill(~is_valid, -math.inf).flatten().max(0)
            if float(score) >= best[limit][0]:
                start, end = (positions[part] for part in divmod(int(index), len(positions)))
                best[limit] = float(score), example["context"][offsets[start][0] : offsets[end][1]].strip()
    return [text for _, text in best.values()]


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", type=Path, help="questions in SQuAD's layout")
    parser.add_argument("--out", type=Path, required=True, help="the output directory")
    parser.add_argument("--model", default="deepset/roberta-base-squad2")
    parser.add_argument("--train", type=Path, help="the questions to draw --labels from, as `qarr fewshot` draws them")
    parser.add_argument("--labels", type=int, default=32)
    parser.add_argument("--seed", type=int, default=42)
    parser.add_argument("--limit", type=int, help="test on the subset that `qarr evaluate --limit` uses")
    arguments = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    model = AutoModelForQuestionAnswering.from_pretrained(arguments.model, dtype=torch.float32)
    model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
    if arguments.train:
        pool = read_examples(arguments.train)
        labels = random.Random(arguments.seed).sample(pool, len(pool))[: arguments.labels]
        train_model(model, tokenizer, labels, arguments.seed)
    examples = read_examples(arguments.test)
    can_abstain = not all(example["answers"] for example in examples)
    if arguments.limit:
        examples = [examples[index] for index in sorted(random.Random(0).sample(range(len(examples)), arguments.limit))]
    limits = (MAX_ANSWER_TOKENS, MAX_LENGTH)
    answers = {row["id"]: predict_answers(model, tokenizer, row, limits, can_abstain=can_abstain) for row in examples}
    arguments.out.mkdir(parents=True, exist_ok=True)
    for index, name in enumerate(("predictions.json", "predictions-unlimited.json")):
        with (arguments.out / name).open("x", encoding="utf-8") as file:
            json.dump({id_: texts[index] for id_, texts in answers.items()}, file)


if __name__ == "__main__":
    run_benchmark()
