"""Fuzz the compiled parts under AddressSanitizer: python -m tests.web.compiled.fuzz [--seconds N] [--corpus FOLDER]

It builds a copy of the extension with clang, and lets libFuzzer search for an input on which that copy touches memory
that it does not own, does something undefined, or differs from its counterpart in Python. It exits with an error and
saves the input if it finds one. It needs the Debian packages clang and libclang-rt-dev, and `pip install '.[fuzz]'`.
"""

import argparse
import os
import subprocess
import sys
import sysconfig
import tempfile
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

MODULE = "raycrawl.web.compiled.core"
SOURCE = Path(__file__).parents[3] / "raycrawl/web/compiled/core.pyx"
# A trap needs no run-time library, so undefined behaviour can be checked beside AddressSanitizer's.
FLAGS = "-O1 -g -shared -fPIC -fsanitize=address,undefined,fuzzer-no-link -fsanitize-trap=undefined".split()
LONGEST_INPUT = 2048


def build(folder):
    subprocess.run([sys.executable, "-m", "cython", SOURCE, "-o", folder / "core.c"], check=True)
    headers = sysconfig.get_path("include")
    flags = [*FLAGS, "-DPy_LIMITED_API=0x030B0000", f"-I{headers}"]
    subprocess.run(["clang", *flags, folder / "core.c", "-o", folder / "core.so"], check=True)
    return folder / "core.so"


def fuzz(extension, corpus, seconds):
    """The first byte of an input chooses the check, and the rest is given to it."""
    import atheris

    specification = spec_from_file_location(MODULE, extension)
    sys.modules[MODULE] = module_from_spec(specification)
    specification.loader.exec_module(sys.modules[MODULE])
    from tests.web.compiled import agreement

    assert agreement.compiled.core.__file__ == extension
    checks = [
        agreement.check_page,
        lambda choices: agreement.check_page(agreement.soup(choices)),
        agreement.check_content,
        agreement.check_links,
        agreement.scanned,  # This one is far faster than the others, because it compares nothing.
    ]
    for number, piece in enumerate(agreement.PIECES):
        for check in (0, 2):
            (corpus / f"piece-{check}-{number}").write_bytes(bytes([check]) + piece.encode())
    words = Path(extension).with_name("words")
    quoted = (
        "".join(f"\\x{byte:02x}" for byte in word.encode()[:60]) for word in agreement.PIECES + agreement.URL_PIECES
    )
    words.write_text("".join(f'"{word}"\n' for word in quoted))
    flags = [f"-max_total_time={seconds}", f"-max_len={LONGEST_INPUT}", "-len_control=20", f"-dict={words}"]
    flags += ["-timeout=600", "-print_final_stats=1"]
    atheris.Setup(["fuzz", *flags, str(corpus)], lambda data: data and checks[data[0] % len(checks)](data[1:]))
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=3600)
    parser.add_argument("--corpus", type=Path, help="keep the inputs in this folder, and start from those in it")
    parser.add_argument("--extension", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.extension:
        return fuzz(options.extension, options.corpus, options.seconds)
    import atheris

    with tempfile.TemporaryDirectory() as folder:
        corpus = options.corpus or Path(folder, "corpus")
        corpus.mkdir(parents=True, exist_ok=True)
        # The sanitizer must be loaded first, and would not see past the end of an object in Python's own allocator.
        environment = os.environ | {
            "LD_PRELOAD": str(Path(atheris.path(), "asan_with_fuzzer.so")),
            "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0",
            "PYTHONMALLOC": "malloc",
        }
        arguments = [f"--extension={build(Path(folder))}", f"--corpus={corpus}", f"--seconds={options.seconds}"]
        return subprocess.run([sys.executable, "-m", __spec__.name, *arguments], env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
