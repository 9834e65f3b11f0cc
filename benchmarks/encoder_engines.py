"""An encoder reader on ONNX Runtime or OpenVINO in int8, with the windows and decoding of `rival.py`.

It uses no qarr code, and imports torch only to export a model.
"""

import json
import math
import os
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "NNCF_CI": "1"}  # NNCF_CI disables NNCF's telemetry.

MAX_LENGTH, STRIDE, MAX_ANSWER_TOKENS = 512, 128, 30
BATCH_TOKENS = 512


def export_onnx(model_name, directory):
    """Write the tokenizer, the configuration and the fp32 graph that both engines start from."""
    import torch
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    AutoTokenizer.from_pretrained(model_name).save_pretrained(directory)
    model = AutoModelForQuestionAnswering.from_pretrained(model_name, attn_implementation="sdpa").eval()
    model.config.save_pretrained(directory)

    class PlainReader(torch.nn.Module):
        """The operators in the order that both engines' attention fusions match, unlike transformers' own."""

        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, input_ids, attention_mask):
            states = model.base_model.embeddings(input_ids=input_ids)
            mask = (1.0 - attention_mask[:, None, None, :].float()) * -10000.0
            for layer in model.base_model.encoder.layer:
                attention = layer.attention.self
                shape = (attention.num_attention_heads, attention.attention_head_size)
                query, key, value = (
                    part.view(part.size()[:-1] + shape).permute(0, 2, 1, 3)
                    for part in (attention.query(states), attention.key(states), attention.value(states))
                )
                scores = query @ key.transpose(-1, -2) / math.sqrt(shape[1]) + mask
                context = (scores.softmax(-1) @ value).permute(0, 2, 1, 3).contiguous()
                context = context.view((*context.size()[:-2], attention.all_head_size))
                states = layer.feed_forward_chunk(layer.attention.output(context, states))
            return model.qa_outputs(states)

    names, ids = ["input_ids", "attention_mask"], torch.full((2, 8), 5)
    torch.onnx.export(
        PlainReader().eval(),
        (ids, torch.ones_like(ids)),
        directory / "fp32.onnx",
        input_names=names,
        dynamic_axes={name: {0: "batch", 1: "length"} for name in names},
        opset_version=17,
        dynamo=False,
    )


def quantize_for_onnxruntime(directory):
    """Fuse the graph, and quantize dynamically with 7-bit weights, which don't saturate without VNNI."""
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    config = json.loads((directory / "config.json").read_text())
    graph = optimize_model(str(directory / "fp32.onnx"), "bert", config["num_attention_heads"], config["hidden_size"])
    assert graph.get_fused_operator_statistics()["Attention"] == config["num_hidden_layers"]
    graph.save_model_to_file(str(directory / "fused.onnx"))
    options = {"DefaultTensorType": TensorProto.FLOAT}
    quantize_dynamic(
        directory / "fused.onnx", directory / "int8.onnx", per_channel=True, reduce_range=True, extra_options=options
    )


def quantize_for_openvino(directory, examples):
    """Quantize statically with NNCF's transformer preset, which includes SmoothQuant, calibrated on `examples`."""
    import nncf
    import openvino

    tokenizer = load_tokenizer(directory)
    batches = [collate_windows(encode_windows(tokenizer, example)[:1], tokenizer) for example in examples]
    model = nncf.quantize(
        openvino.Core().read_model(directory / "fp32.onnx"),
        nncf.Dataset(batches),
        subset_size=len(batches),
        model_type=nncf.ModelType.TRANSFORMER,
        advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
    )
    openvino.save_model(model, directory / "int8.xml", compress_to_fp16=False)


def load_onnxruntime(directory, thread_count):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    session = onnxruntime.InferenceSession(directory / "int8.onnx", options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]


def load_openvino(directory, thread_count):
    import openvino

    options = {"INFERENCE_NUM_THREADS": thread_count, "PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
    model = openvino.Core().compile_model(directory / "int8.xml", "CPU", options)
    return lambda inputs: model(inputs)[0]


def load_tokenizer(directory):
    tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
    tokenizer.enable_truncation(MAX_LENGTH, stride=STRIDE, strategy="only_second")
    return tokenizer


def encode_windows(tokenizer, example):
    encoding = tokenizer.encode(example["question"].strip(), example["context"])
    return [encoding, *encoding.overflowing]


def collate_windows(windows, tokenizer):
    lengths = np.array([len(window) for window in windows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(mask.shape, tokenizer.token_to_id("<pad>"))
    ids[mask] = np.concatenate([window.ids for window in windows])
    return {"input_ids": ids, "attention_mask": mask.astype(np.int64)}


class EngineReader:
    def __init__(self, directory: Path, run_model) -> None:
        config = json.loads((directory / "config.json").read_text())
        width, self.operation_count = config["hidden_size"], 0
        self._token_operations = 4 * width * (2 * width + config["intermediate_size"]) * config["num_hidden_layers"]
        self._tokenizer, self._run_model = load_tokenizer(directory), run_model

    def answer_examples(self, examples, *, can_abstain):
        """Read the windows of all `examples` in batches sorted by length."""
        windows = [encode_windows(self._tokenizer, example) for example in examples]
        pending, logits = sorted((window for group in windows for window in group), key=len, reverse=True), {}
        while pending:
            batch_size = max(1, BATCH_TOKENS // len(pending[0]))
            batch, pending = pending[:batch_size], pending[batch_size:]
            inputs = collate_windows(batch, self._tokenizer)
            self.operation_count += inputs["input_ids"].size * self._token_operations
            logits |= zip(map(id, batch), self._run_model(inputs), strict=True)
        return [
            decode_answer(example["context"], group, [logits[id(window)] for window in group], can_abstain)
            for example, group in zip(examples, windows, strict=True)
        ]


def decode_answer(context, windows, logits, can_abstain):
    best_score, answer = min(rows[0].sum() for rows in logits) if can_abstain else -math.inf, ""
    for window, rows in zip(windows, logits, strict=True):
        positions, offsets = np.flatnonzero(np.equal(window.sequence_ids, 1)), window.offsets
        lengths = positions - positions[:, None]
        scores = rows[positions, 0, None] + rows[positions, 1]
        scores[(lengths < 0) | (lengths >= MAX_ANSWER_TOKENS)] = -math.inf
        if scores.max() >= best_score:
            start, end = positions[list(divmod(scores.argmax(), len(positions)))]
            best_score, answer = scores.max(), context[offsets[start][0] : offsets[end][1]].strip()
    return answer
