"""The native engine. Without a compiler or on free-threaded Python it is left out, and exports use ONNX Runtime."""

import sysconfig
from pathlib import Path
from typing import Any

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCE = Path("toolkit/native")
GCC_FLAGS = [
    "-std=gnu11",
    "-O3",
    "-fvisibility=hidden",
    # Without fused multiply-adds, every instruction set rounds alike.
    "-ffp-contract=off",
    # These let more loops be vectorized. The first undoes a flag of Python's own.
    "-fno-wrapv",
    "-fno-trapping-math",
    "-fno-math-errno",
]
MSVC_FLAGS = ["/std:c11", "/utf-8"]


class BuildEngine(build_ext):
    def build_extension(self, extension: Extension) -> None:
        extension.extra_compile_args = MSVC_FLAGS if self.compiler.compiler_type == "msvc" else [*GCC_FLAGS, "-g0"]
        super().build_extension(extension)


def engine_options(root: Path) -> dict[str, Any]:
    """Those of `setup`, for this package and the slim one. `root` is this file's folder, as seen from theirs."""
    if sysconfig.get_config_var("Py_GIL_DISABLED"):  # the engine uses the limited API, which such a Python lacks
        return {}
    sources, headers = (sorted(path.as_posix() for path in (root / SOURCE).glob(f"*/*.{kind}")) for kind in "ch")
    return {
        "ext_modules": [
            Extension("toolkit.native._engine", sources, depends=headers, optional=True, py_limited_api=True)
        ],
        "cmdclass": {"build_ext": BuildEngine},
        "options": {"bdist_wheel": {"py_limited_api": "cp311"}},
    }


if __name__ == "__main__":
    setup(**engine_options(Path()))
