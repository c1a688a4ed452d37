from numpy import ndarray

BATCH_SIZE: int

def dijkstra_rows(
    graph: tuple[ndarray, ...],
    sources: ndarray,
    rows: ndarray,
    out: ndarray,
    predecessors: ndarray | None,
) -> None: ...

class Batch:
    def __init__(self, n: int, single: bool = False) -> None: ...
    def relax(
        self,
        outgoing: tuple[ndarray, ...],
        incoming: tuple[ndarray, ...],
        sources: ndarray,
        budget: float,
    ) -> bool: ...
    def climb_and_descend(
        self, upward: tuple[ndarray, ...], downward: tuple[ndarray, ...], sources: ndarray
    ) -> None: ...
    def store(self, slot: ndarray, rows: ndarray, out: ndarray) -> None: ...
    def trace(
        self,
        incoming: tuple[ndarray, ...],
        slot: ndarray,
        sources: ndarray,
        rows: ndarray,
        predecessors: ndarray,
    ) -> bool: ...
    def multiply_squares(self, vectors: ndarray, rows: ndarray, out: ndarray) -> None: ...
