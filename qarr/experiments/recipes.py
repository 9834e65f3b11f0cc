"""The recipes of `train`, and the choice of the best one that fits a time limit on this machine."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from qarr.errors import QarrError
from qarr.models.adapters.base import ModelAdapter
from qarr.models.adapters.encoder import EncoderAdapter
from qarr.storage import read_record, write_record

PLAN_FILE = "qarr-plan.json"


@dataclass(frozen=True)
class Recipe:
    """Everything that the time limit decides. The field names are the keys of the plan file."""

    epochs: Annotated[float, Field(ge=0, allow_inf_nan=False)]  # With 0, only the calibration is fitted.
    learning_rate: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    frozen_layers: NonNegativeInt
    dropout: bool = False
    max_windows: PositiveInt = 16  # For each held-out question.

    def __str__(self) -> str:
        if not self.epochs:
            return "no training, only calibration"
        return f"epochs {self.epochs:g}, learning rate {self.learning_rate:g}, frozen layers {self.frozen_layers}"

    def get_trainable_fraction(self, adapter: ModelAdapter) -> float:
        return 1 - self.frozen_layers / (adapter.cacheable_layer_count or 1)


def list_recipes(adapter: ModelAdapter) -> list[Recipe]:
    """Return the recipes for a model, from the most accurate to the fastest."""
    layer_count, rate = adapter.cacheable_layer_count, adapter.learning_rate
    is_encoder = isinstance(adapter, EncoderAdapter)
    recipe = Recipe(4, rate, layer_count // 4, dropout=not is_encoder)
    recipes = [replace(recipe, epochs=epochs) for epochs in (4, 3, 2)]
    recipe = replace(recipe, learning_rate=1.5 * rate)
    recipes += [replace(recipe, epochs=1)]
    recipe = replace(recipe, frozen_layers=layer_count // 2, max_windows=4)
    return recipes + [replace(recipe, epochs=epochs) for epochs in (1, 0.5, 0.25, 0)]


def write_plan(recipe: Recipe, directory: Path) -> None:
    write_record(directory / PLAN_FILE, asdict(recipe))


def read_plan(path: Path, adapter: ModelAdapter) -> Recipe:
    """Read a plan file, or the one in the run directory `path`."""
    path = path / PLAN_FILE if path.is_dir() else path
    try:
        recipe = TypeAdapter(Recipe).validate_python(read_record(path))
    except ValidationError as error:
        details = error.errors()[0]
        raise QarrError(f"{path} is not a plan: {'.'.join(map(str, details['loc']))}: {details['msg']}.") from None
    if recipe.frozen_layers > (limit := max(adapter.cacheable_layer_count - 1, 0)):
        raise QarrError(f"{path} has frozen_layers {recipe.frozen_layers}, and this model allows at most {limit}.")
    return recipe
