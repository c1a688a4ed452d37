from numpy import ndarray

class Index:
    def __init__(self, table: ndarray, boxes: ndarray, points: ndarray, order: ndarray) -> None: ...
    def search(
        self,
        norm: int,
        queries: ndarray | None,
        rows: ndarray,
        homes: ndarray,
        first: int,
        radius: ndarray | None,
        distances: ndarray | None,
        indices: ndarray | None,
    ) -> tuple[ndarray, int]: ...
    def nearest_to_one(
        self, norm: int, query: ndarray, k: int
    ) -> tuple[ndarray, ndarray] | None: ...
