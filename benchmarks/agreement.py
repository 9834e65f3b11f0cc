"""How often qarr's argmax decoding gives the answer of the stock decoder in rival.py, in fp32.

python benchmarks/agreement.py SQUAD2_DEV [--questions 500] [--model deepset/tinyroberta-squad2]
"""

import random
from pathlib import Path

import rival
import typer

import qarr
from qarr.models.device import configure_process


def run_benchmark(data: Path, questions: int = 500, model: str = "deepset/tinyroberta-squad2") -> None:
    configure_process()
    rows = random.Random(0).sample(rival.read_examples(data), questions)
    reader = qarr.Reader.load(model, decoding="argmax", max_answer_tokens=rival.MAX_ANSWER_TOKENS, precision="fp32")
    tokenizer = rival.AutoTokenizer.from_pretrained(model)
    stock_model = rival.AutoModelForQuestionAnswering.from_pretrained(model).eval()
    predictions = reader.answer_all([qarr.Example(row["id"], row["question"], row["context"]) for row in rows])
    match_count = 0
    for row, prediction in zip(rows, predictions, strict=True):
        [expected] = rival.predict_answers(stock_model, tokenizer, row, [rival.MAX_ANSWER_TOKENS], can_abstain=True)
        match_count += prediction.answer == expected
        if prediction.answer != expected:
            print(f"{row['id']}: {prediction.answer!r}, stock {expected!r}")
    print(f"{match_count} of {questions} answers agree")


if __name__ == "__main__":
    typer.run(run_benchmark)
