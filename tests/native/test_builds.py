"""The engine built in other ways: for Arm, and with sanitizers."""

import os
import platform
import runpy
import subprocess
import sys
import sysconfig

import pytest
from helpers import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux" or platform.machine() != "x86_64", reason="builds for Linux")

SOURCE = ROOT / "toolkit/native"
FLAGS = [
    *runpy.run_path(str(ROOT / "setup.py"))["GCC_FLAGS"],
    "-Wall",
    "-Wextra",
    "-Wshadow",
    "-Wconversion",
    "-Werror",
]
SANITIZERS = ["-O1", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
# The sanitized module takes the usual one's place, and tests/conftest.py, which imports torch, is left out.
RUN_SANITIZED = """
import importlib.util, sys, hypothesis, pytest
spec = importlib.util.spec_from_file_location("toolkit.native._engine", sys.argv[1])
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
unchecked = {"deadline": None, "suppress_health_check": list(hypothesis.HealthCheck)}
hypothesis.settings.register_profile("few", derandomize=True, max_examples=25, **unchecked)
hypothesis.settings.load_profile("few")
sys.exit(pytest.main(["-q", "-s", "--confcutdir=tests/native", "-pno:cacheprovider", *sys.argv[2:]]))
"""


def run(*words, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def kernels_check(compiler, out, *flags):
    run(compiler, *FLAGS, *flags, "-o", out, ROOT / "tests/native/kernels_check.c", *SOURCE.glob("kernels/*.c"), "-lm")
    return out


def digests(*command):
    return dict(line.split() for line in run(*command).splitlines())


def test_every_instruction_set_gives_the_scalar_paths_bits(program, tmp_path):
    x86 = kernels_check(program("gcc"), tmp_path / "x86")
    arm = kernels_check(program("aarch64-linux-gnu-gcc"), tmp_path / "arm", "-static")
    here = digests(x86)
    old_x86 = digests(program("qemu-x86_64"), "-cpu", "Nehalem", x86)
    old_arm = digests(program("qemu-aarch64"), "-cpu", "cortex-a53", arm)
    new_arm = digests(program("qemu-aarch64"), "-cpu", "neoverse-n1", arm)
    assert (list(old_x86), list(old_arm), list(new_arm)) == (["scalar"], ["neon", "scalar"], ["neon-dot", *old_arm])
    assert {*here.values(), *old_x86.values(), *old_arm.values(), *new_arm.values()} == {here["scalar"]}


def test_the_engines_tests_pass_under_the_sanitizers(program, folder, tmp_path):
    gcc = program("gcc")
    module = tmp_path / "_engine.so"
    python = ("-isystem", sysconfig.get_path("include"))
    run(gcc, *FLAGS, *SANITIZERS, *python, "-shared", "-fPIC", "-o", module, *SOURCE.glob("*/*.c"), "-lm")
    # The C++ library must be there from the start too, or AddressSanitizer trips on other modules' exceptions.
    libraries = [run(gcc, f"-print-file-name={name}").strip() for name in ("libasan.so", "libstdc++.so.6")]
    environment = os.environ | {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0",  # Python frees little at its exit
        "TOOLKIT_TEST_EXPORT": str(folder),
        "TOOLKIT_REQUIRE_NATIVE": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    tests = [f"tests/native/test_{name}.py" for name in ("safety", "search", "splitting", "spans")]
    assert " passed" in run(sys.executable, "-c", RUN_SANITIZED, module, *tests, cwd=ROOT, env=environment)
