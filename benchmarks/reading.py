"""The effect of grounding, confidence and window selection on accuracy and speed.

python benchmarks/reading.py grounding RUN DATA        # an evaluate or fewshot run that was tested on DATA
python benchmarks/reading.py haystack MODEL DATA       # each passage among 19 others
python benchmarks/reading.py lengths MODEL DATA        # time against document length
"""

import json
import random
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from time import process_time
from typing import Any

import typer

import qarr
from qarr.models.device import configure_process

app = typer.Typer()


def _is_single_span(record: dict[str, Any], context: str) -> bool:
    return [context[span["start"] : span["end"]] for span in record["spans"]] == [record["answer"]]


@app.command("grounding")
def measure_grounding(run: Path, data: str) -> None:
    """F1 of grounded and of unconstrained answers, and F1 above and below the median confidence."""
    gold_examples, run_statistics = qarr.load_examples(data), []
    for path in sorted(run.rglob("answers.jsonl")):
        records = {record["id"]: record for record in map(json.loads, path.read_text().splitlines())}
        test_examples = gold_examples.subset(example for example in gold_examples if example.id in records)
        grounded_scores, free_scores = (
            qarr.score({question_id: record[key] for question_id, record in records.items()}, test_examples)
            for key in ("answer", "generated")
        )
        ranked_f1s = [
            grounded_scores.per_question[question_id]["f1"]
            for question_id in sorted(records, key=lambda question_id: records[question_id]["confidence"])
        ]
        span_flags = [_is_single_span(records[example.id], example.context) for example in test_examples]
        median_index = len(ranked_f1s) // 2
        run_statistics.append(
            (
                100 * fmean(span_flags),
                grounded_scores["f1"],
                free_scores["f1"],
                fmean(ranked_f1s[median_index:]),
                fmean(ranked_f1s[:median_index]),
            )
        )
    names = ("% spans", "F1", "F1 of free decoding", "F1 of the more confident half", "F1 of the rest")
    means = (round(fmean(column), 2) for column in zip(*run_statistics, strict=True))
    print(json.dumps(dict(zip(names, means, strict=True))))


@app.command("haystack")
def measure_distractors(model: str, data: str, count: int = 200, others: int = 19) -> None:
    """F1 on single passages, and on each at a random position among other passages of the data."""
    examples, rng = qarr.load_examples(data), random.Random(0)
    examples_by_passage = {example.context: example for example in rng.sample(examples, len(examples))}
    selected_examples = examples.subset(rng.sample(list(examples_by_passage.values()), count))

    def add_distractors(example: qarr.Example) -> qarr.Example:
        passages = rng.sample([passage for passage in examples_by_passage if passage != example.context], others)
        passages.insert(rng.randint(0, others), example.context)
        return replace(example, context="\n\n".join(passages))

    configure_process()
    reader = qarr.Reader.load(model)
    for name, test_examples in (
        ("alone", selected_examples),
        (f"among {others}", selected_examples.subset(map(add_distractors, selected_examples))),
    ):
        start_time = process_time()
        f1 = qarr.score(
            {prediction.id: prediction.answer for prediction in reader.answer_all(test_examples)}, test_examples
        )["f1"]
        print(json.dumps({"passage": name, "f1": round(f1, 2), "CPU seconds": round(process_time() - start_time, 1)}))


@app.command("lengths")
def measure_latency(model: str, data: str, questions: int = 5, longest: int = 1_000_000, worst: bool = False) -> None:
    """Seconds per question, for questions on the document's start. With --worst, no window can be skipped."""
    examples = qarr.load_examples(data)
    text = "\n\n".join(dict.fromkeys(example.context for example in examples))
    if len(text) < longest:
        raise typer.BadParameter(f"{data} has only {len(text):,} characters of text.")
    candidate_questions = [example.question for example in examples if example.context in text[: longest // 100]]
    if not worst and len(candidate_questions) < questions:
        raise typer.BadParameter(
            f"The shortest document has only {len(candidate_questions)} questions. Raise --longest."
        )
    selected_questions = ["Zxqv?"] if worst else random.Random(0).sample(candidate_questions, questions)
    configure_process()
    reader = qarr.Reader.load(model)
    reader.answer(examples[0].question, examples[0].context)
    for length in (longest // 100, longest // 10, longest):
        start_time = process_time()
        for question in selected_questions:
            reader.answer(question, text[:length])
        seconds = (process_time() - start_time) / len(selected_questions)
        print(json.dumps({"characters": length, "CPU seconds": round(seconds, 2)}), flush=True)


if __name__ == "__main__":
    app()
