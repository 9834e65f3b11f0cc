"""The caveat for trained models that score below their untrained base. Grids and reports share it."""

from collections.abc import Mapping

from qarr.evaluation.comparison import format_shots

SHORTFALL_PREFIX = "The untrained model scores higher"


def describe_shortfall(model: str, template: str, base_f1: float, scores: Mapping[int | None, float]) -> list[str]:
    """Return one sentence if any of `scores`, the mean F1 by shot count, is below `base_f1` as tables round it."""
    lower_scores = [
        f"{f1:.1f} ({format_shots(shots)})" for shots, f1 in scores.items() if round(f1, 1) < round(base_f1, 1)
    ]
    if not lower_scores:
        return []
    return [
        f"{SHORTFALL_PREFIX}: {model} has F1 {base_f1:.1f} in its own {template} template, "
        f"against {', '.join(lower_scores)} after training."
    ]
