"""Build the kernels: `src_ext/*.pyx` once, `src_ext/simd/*.pyx` once per instruction set."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCES = Path("src_ext")
GENERATED = Path("build/generated")
SHARED = "fastdr._ext._shared"  # Cython's memoryview code, compiled once for all modules

# Contraction is off so that an FMA appears only where a kernel asks for one.
FLAGS = ["-O3", "-g0", "-std=c11", "-fno-math-errno", "-ffp-contract=off", "-Wno-unused"]
SANITIZE = bool(os.environ.get("FASTDR_SANITIZE"))  # see `make sanitize`
CHECKS = ["-O1", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"] * SANITIZE
INSTRUCTION_SETS = {"baseline": []}
if sysconfig.get_platform().endswith(("x86_64", "amd64")):
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma"]
    INSTRUCTION_SETS["avx512"] = ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mfma"]


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    """Describe one module for the stable ABI."""
    return Extension(
        name,
        [source.as_posix()],
        include_dirs=[str(SOURCES)],
        depends=[(SOURCES / "simd.h").as_posix()],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        extra_compile_args=FLAGS + flags + CHECKS,
        extra_link_args=CHECKS,
    )


def build_of(source: Path, suffix: str, flags: list[str]) -> Extension:
    """Give each build of `source` a one-line file, or the builds would share an object file."""
    stub = GENERATED / f"{source.stem}{suffix}.pyx"
    if not stub.exists():
        stub.write_text(f'include "{source.relative_to(SOURCES).as_posix()}"\n')
    return extension(f"fastdr._ext.{stub.stem}", stub, flags)


GENERATED.mkdir(parents=True, exist_ok=True)
extensions = [extension(SHARED, GENERATED / "_shared.c", [])]
extensions += [build_of(source, "_scalar", []) for source in sorted(SOURCES.glob("*.pyx"))]
extensions += [
    build_of(source, f"_{name}", flags)
    for source in sorted(SOURCES.glob("simd/*.pyx"))
    for name, flags in INSTRUCTION_SETS.items()
]

setup(
    ext_modules=cythonize(
        extensions,
        include_path=[str(SOURCES)],
        shared_utility_qualified_name=SHARED,
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
            "show_performance_hints": not SANITIZE,
        },
    ),
    options={
        "build_ext": {"parallel": os.cpu_count()},
        "bdist_wheel": {"py_limited_api": "cp311"},
    },
)
