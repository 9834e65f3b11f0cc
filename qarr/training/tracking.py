"""Losses sent to TensorBoard or Weights & Biases, through Accelerate's trackers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from qarr.errors import QarrError
from qarr.validation import check_choice

TRACKERS = ("tensorboard", "wandb")


def check_trackers(names: Sequence[str]) -> list[str]:
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in names:
        check_choice("log_to", name, TRACKERS)
        if find_spec(name) is None:
            raise QarrError(f"--log-to {name} needs that package. In qarr's checkout, run: pip install '.[{name}]'")
    return names


@contextmanager
def track_losses(names: Sequence[str], directory: Path) -> Iterator[Callable[[list[float]], None]]:
    """Yield a callback that takes the losses after each step."""
    with ExitStack() as stack:
        trackers = [_start_tracker(name, directory) for name in check_trackers(names)]
        for tracker in trackers:
            stack.callback(tracker.finish)

        def log_losses(losses: list[float]) -> None:
            for tracker in trackers:
                tracker.log({"loss": losses[-1]}, step=len(losses))

        yield log_losses


def _start_tracker(name: str, directory: Path) -> Any:
    from accelerate.tracking import TensorBoardTracker, WandBTracker

    if name == "tensorboard":
        tracker = TensorBoardTracker("tensorboard", directory)
    else:
        tracker = WandBTracker("qarr", name="/".join(directory.parts[-2:]), dir=directory)
    try:
        tracker.start()
    except Exception as error:  # Such as not being logged in, which each version of wandb names differently.
        raise QarrError(f"Could not start logging to {name}: {error}") from None
    return tracker
