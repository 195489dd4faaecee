"""Runs clang-tidy once on each file, with the flags of the first build that compiles it.

Usage: tidy.py BUILD_DIR... -- FILE...
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def merge_databases(builds: list[str], folder: Path) -> None:
    """clang-tidy would check a file again for each target that compiles it, so keep one entry."""
    entries: dict[str, dict[str, str]] = {}
    for build in builds:
        for entry in json.loads(Path(build, "compile_commands.json").read_text()):
            entries.setdefault(entry["file"], entry)
    (folder / "compile_commands.json").write_text(json.dumps(list(entries.values())))


def is_clean(database: str, file: str) -> bool:
    command = ["clang-tidy", "--quiet", "-p", database, "--extra-arg=-Wno-error", file]
    if file.endswith("_aarch64.c"):  # the cross build has neither the command nor the tests
        command += ["--extra-arg=--target=aarch64-linux-gnu", "--extra-arg=-march=armv8.2-a+sve"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main(arguments: list[str]) -> int:
    split = arguments.index("--")
    builds, files = arguments[:split], arguments[split + 1 :]
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(os.cpu_count()) as pool:
        merge_databases(builds, Path(database))
        results = list(pool.map(lambda file: is_clean(database, file), files))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
