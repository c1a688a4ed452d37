"""What this installation runs on."""

import platform
from importlib.metadata import version

import scipy.linalg  # noqa: F401  (loads its BLAS)
from threadpoolctl import threadpool_info

from fastdr.runtime import compiled
from fastdr.runtime.threads import thread_count


def show_config() -> None:
    """Print the versions, the compiled module in use, the threads and the BLAS libraries.

    Examples
    --------
    >>> import fastdr
    >>> fastdr.show_config()  # doctest: +ELLIPSIS
    fastdr ...
    kernels: ...
    """
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("fastdr", "numpy", "scipy", "scikit-learn")
    )
    print(f"{packages}, Python {platform.python_version()} on {platform.machine()}")
    print(f"kernels: {compiled.instruction_set} (this CPU runs {', '.join(compiled.SUPPORTED)})")
    print(f"threads: {thread_count(None)}")
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            library = f"{pool['internal_api']} {pool['version']}"
            kernel = pool.get("architecture", "default")
            print(f"BLAS: {library}, {kernel} kernel, {pool['num_threads']} threads")
