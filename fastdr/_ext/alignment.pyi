from numpy import ndarray

def orthonormalize(start: ndarray, basis: ndarray) -> None: ...
def assemble(
    patches: tuple[ndarray, ...],
    uses: ndarray,
    patch: ndarray,
    entry: ndarray,
    diagonal: ndarray,
    factors: ndarray,
    signs: ndarray,
    first: int,
    last: int,
) -> tuple[ndarray, ndarray, ndarray, ndarray]: ...
