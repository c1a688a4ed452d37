from typing import Any

from numpy import ndarray

BLOCK_WIDTH: int

class Factor:
    def __init__(
        self,
        rows: tuple[ndarray, ...],
        columns: tuple[ndarray, ...],
        diagonal: ndarray,
        tree: Any,
        storage: ndarray,
        tiny: float,
    ) -> None: ...
    def factor(self, start: int, stop: int) -> bool: ...
    def forward(
        self, x: ndarray, transposed: bool, start: int, stop: int, spill: ndarray | None
    ) -> None: ...
    def backward(self, x: ndarray, transposed: bool, start: int, stop: int) -> None: ...
