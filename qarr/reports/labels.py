"""Label each row with the settings that distinguish it from the other rows."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import product
from typing import Any

from qarr.reports.rows import Row, get_method_settings
from qarr.runs.hashing import hash_values
from qarr.runs.migrations import is_implicit_setting

_STAGE_NAMES = {"pretrain": "second round", "finetune": "fine-tuning", "train": "training"}
_SUFFIXES = {"head": "head", "max_steps": "steps"}  # Settings that are described as "VALUE SUFFIX".
# Compared across all rows. Other settings often depend on the model type, so they are compared per base model.
_DATA_SETTINGS = ("on", "ratio", "ask", "paraphrase", "cloze", "unanswerable")
_PRIMARY_SETTINGS = (*_DATA_SETTINGS, "template", "head", "beta", "lora", "blend")
# Included in a label only if no other setting distinguishes two rows.
_MINOR_SETTINGS = {"device", "precision", "answering_precision", "qarr", "max_length", "max_answer_tokens"}
_MINOR_SETTINGS |= {"no_answer_threshold"}  # Usually implied by the test set, and absent from earlier releases' runs.
_MINOR_SETTINGS |= {"seed"}


def build_labels(groups: Sequence[Sequence[Row]]) -> dict[Row, str]:
    """Return a label for each row: its own, or that of the first strategy that makes it unique within its group.

    Each group holds the rows of one test set. A method has the same label in every group.
    """
    rows = [row for group in groups for row in group]
    minor_keys = _MINOR_SETTINGS | {"trained_on"} if len(groups) > 1 else _MINOR_SETTINGS

    def build_label(row: Row) -> str:
        return _build_label(row, rows, minor_keys)

    strategies: list[Callable[[Row], str]] = [
        build_label,
        lambda row: build_label(row) + (" (evaluated)" if row.kind == "evaluate" and not row.is_base else ""),
        lambda row: _build_label(row, rows, ()),
        lambda row: f"{build_label(row)} [{row.runs[0].name}]",
        lambda row: f"{build_label(row)} [{row.runs[0].directory}]",
    ]
    labels = {row: row.label for row in rows}
    for group, strategy in product(groups, strategies):
        candidates = {row: labels[row] or strategy(row) for row in group}
        label_counts = Counter(candidates.values())
        for row, label in candidates.items():
            if label_counts[label] == 1 or strategy is strategies[-1]:
                labels[row] = label
    return labels


def _build_label(row: Row, rows: Sequence[Row], omitted_keys: Collection[str]) -> str:
    base, name = row.lineage.base, row.lineage.base_name
    if row.kind == "score":
        return base
    label = base if any(other.lineage.base_name == name and other.lineage.base != base for other in rows) else name
    if row.is_base:
        peers = [(other.lineage.base, other.settings) for other in rows if other.is_base]
        details = {"template": f"{row.template_name} template"}
        details |= _describe_differences(row.settings, base, peers, omitted_keys)
        return f"{label} (untrained, {', '.join(details.values())})"
    rows = [other for other in rows if not other.is_base]
    stages = [(other.lineage.base, stage) for other in rows for stage in other.lineage.stages]
    for stage in row.lineage.stages:
        peers = [(model, get_method_settings(peer.settings)) for model, peer in stages if peer.kind == stage.kind]
        stage_keys = {*omitted_keys, "seed"} if row.repeats and stage.kind == "pretrain" else omitted_keys
        details = _describe_differences(get_method_settings(stage.settings), base, peers, stage_keys)
        label += f" + {_STAGE_NAMES[stage.kind]}" + (f" ({', '.join(details.values())})" if details else "")

    peers = [(other.lineage.base, other.settings) for other in rows if other.kind == row.kind]
    details = _describe_differences(row.settings, base, peers, omitted_keys)
    if "template" in details and details["template"] in label:  # Inherited from the second round.
        del details["template"]
    return ", ".join([label, *details.values()]) + (" (control)" if row.is_control else "")


def _describe_differences(
    settings: dict[str, Any], base: str, peers: list[tuple[str, dict[str, Any]]], omitted_keys: Collection[str]
) -> dict[str, str]:
    """Return a description of each setting on which a peer, a pair of base model and settings, differs."""
    keys = [key for key in dict.fromkeys([*_PRIMARY_SETTINGS, *settings]) if key in settings and key != "model"]
    return {
        key: description
        for key in keys
        if key not in omitted_keys
        if any(peer.get(key) != settings[key] for model, peer in peers if _is_comparable(key, peer, model == base))
        if (description := _describe_setting(key, settings[key]))
    }


def _is_comparable(key: str, peer: dict[str, Any], has_same_base: bool) -> bool:
    if key.startswith("paraphrase_"):  # "paraphrase N" already distinguishes a row from a peer without paraphrases.
        return key in peer
    return key in _PRIMARY_SETTINGS or has_same_base


def _describe_setting(key: str, value: Any) -> str:
    """Return a short description of a setting, or an empty string if it is disabled."""
    name = "LoRA" if key == "lora" else key.replace("_", " ")
    if isinstance(value, bool):
        return name if value else ""
    if is_implicit_setting(key, value) or (key, value) == ("cloze", 0):
        return ""
    if key == "template":
        return f"{value.get('name') if isinstance(value, dict) else value} template"
    if key == "paraphrase_prompt":
        return f"{name} {hash_values([value])[:6]}"
    if key in _SUFFIXES:
        return f"{value} {_SUFFIXES[key]}"
    return f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}"
