"""The time of one answer from a shell: `qarr answer`, a stock transformers script, and ONNX Runtime on an export.

python benchmarks/encoder_startup.py [--exports DIR] [--repeats 5]

The commands take turns, after one unmeasured run each. --exports is the directory of `encoder_answering.py`.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

QUESTION = "Who designed the lighthouse?"
PASSAGE = (
    "The lighthouse on the reef was designed by Alan Stevenson and first lit in 1844. It is 48 metres tall, and its "
    "granite blocks were cut on a nearby island and shipped out over three summers. A fire gutted the tower in 1954, "
    "and the light has been automatic since 1994."
)
STOCK_SCRIPT = """
import sys, torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(sys.argv[2])
model = AutoModelForQuestionAnswering.from_pretrained(sys.argv[2])
inputs = tokenizer(sys.argv[1], sys.stdin.read(), return_tensors="pt")
with torch.inference_mode():
    output = model(**inputs)
print(tokenizer.decode(inputs.input_ids[0, output.start_logits.argmax() : output.end_logits.argmax() + 1]))
"""
ONNXRUNTIME_SCRIPT = """
import pathlib, sys, encoder_engines as engines
directory = pathlib.Path(sys.argv[2])
reader = engines.EngineReader(directory, engines.load_onnxruntime(directory, 1))
print(*reader.answer_examples([{"question": sys.argv[1], "context": sys.stdin.read()}], can_abstain=True))
"""


def measure_command(arguments):
    """Return the CPU seconds, the wall-clock seconds and the peak memory in MB of Python run with `arguments`."""
    start_time, pipes = perf_counter(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=Path(__file__).parent, stderr=subprocess.DEVNULL, text=True, **pipes
    ) as process:
        process.stdin.write(PASSAGE)
        process.stdin.close()
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    assert status == 0 and "Alan Stevenson" in output.partition("\n")[0], (arguments, output)
    return usage.ru_utime + usage.ru_stime, perf_counter() - start_time, usage.ru_maxrss >> 10


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="deepset/roberta-base-squad2", help="a Hub id or an absolute path")
    parser.add_argument("--exports", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    commands = {
        "qarr": ["-m", "qarr", "answer", QUESTION, "--model", arguments.model],
        "stock": ["-c", STOCK_SCRIPT, QUESTION, arguments.model],
    }
    if arguments.exports:
        commands["onnxruntime"] = ["-c", ONNXRUNTIME_SCRIPT, QUESTION, arguments.exports.resolve()]
    runs = [list(map(measure_command, commands.values())) for _ in range(arguments.repeats + 1)][1:]
    for side, results in zip(commands, zip(*runs, strict=True), strict=True):
        medians = [round(median(values), 2) for values in zip(*results, strict=True)]
        print(json.dumps({"side": side, **dict(zip(("cpu_seconds", "seconds", "peak_mb"), medians, strict=True))}))


if __name__ == "__main__":
    run_benchmark()
