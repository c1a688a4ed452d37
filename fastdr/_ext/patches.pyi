from typing import Any

from numpy import ndarray

def barycenters(
    source: tuple[Any, ...], reg: float, start: int, stop: int, out: ndarray
) -> None: ...
def local_axes(
    source: tuple[Any, ...],
    about_mean: bool,
    start: int,
    stop: int,
    values: ndarray,
    vectors: ndarray,
) -> None: ...
