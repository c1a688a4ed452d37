from typing import Any

from numpy import ndarray

PANEL_WIDTH: int

class Scan:
    def __init__(
        self,
        norm: int,
        queries: Any,
        points: Any,
        panels: ndarray,
        stages: ndarray,
        tolerance: float,
        k: int,
        limit: ndarray,
    ) -> None: ...
    def reset(self, start: int, stop: int) -> None: ...
    def compare(self, start: int, stop: int, panels: ndarray, mirror: bool) -> ndarray: ...
    def finish(self, start: int, stop: int, distances: ndarray, indices: ndarray) -> None: ...

def pack(blocks: ndarray, signs: ndarray, panels: ndarray) -> None: ...
