"""The exceptions that qarr raises for invalid input and failed training."""

from typing import Self


class QarrError(Exception):
    """An error that the user can correct. The message names the location, the cause and the fix; the CLI exits 2."""

    def add_location(self, location: str) -> Self:
        """Prefix the message with `location`, such as a file name or a pipeline stage, and return this error."""
        self.args = (f"{location}: {self}",)
        return self


class InvalidParameterError(QarrError):
    """A parameter's value violates a constraint. The message names the Python parameter; the CLI shows its flag."""

    def __init__(self, parameter: str, value: object, constraint: str) -> None:
        super().__init__(f"{parameter} must be {constraint}, got {value!r}.")
        self.parameter, self.value, self.constraint = parameter, value, constraint

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.parameter, self.value, self.constraint), {"args": self.args}

    def format_with_flag(self) -> str:
        """Return the message with the parameter spelled as a command-line option."""
        return str(self).replace(f"{self.parameter} must be", f"--{self.parameter.replace('_', '-')} must be", 1)


class TrainingError(QarrError):
    """Training failed although its input was valid; the CLI exits 1."""


class MissingSplitError(QarrError):
    """A data source has no split of the requested name."""
