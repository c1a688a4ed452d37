"""Checks of scalar arguments."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_int(name: str, value: Any, least: int | None = 1) -> int:
    """Return `value` as an int, which must be at least `least`."""
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if least is not None and int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def check_real(
    name: str, value: Any, least: float = 0, *, above: bool = False, finite: bool = True
) -> float:
    """Return `value` as a float, which must be at least `least`, or above it."""
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    number = float(value)
    if math.isnan(number) or (finite and math.isinf(number)):
        raise ValueError(f"{name} must be a finite number, not {value}.")
    if number < least or (above and number == least):
        raise ValueError(f"{name} must be {'above' if above else 'at least'} {least}, not {value}.")
    return number


def check_flag(name: str, value: Any, *, counts: bool = False) -> bool:
    """Return `value` as a bool. With `counts`, an integer is true unless it is 0."""
    if not isinstance(value, (bool, np.bool_)) and not (counts and isinstance(value, Integral)):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    """Raise unless `value` is one of `choices`."""
    if not (isinstance(value, str | None) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
