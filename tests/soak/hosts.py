"""hosts.py [TEST...]: CPython's own tests must give the same results under stackwatch run."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from xml.etree import ElementTree

import harness

TESTS = [f"test_{name}" for name in "subprocess signal threading os select time".split()]
ENGINES = ("auto", "timer")


def outcomes(test: str, engine: str | None) -> dict[str, str]:
    """What became of each case, without privilege."""
    with harness.Stage() as stage:
        results = stage.work / "results.xml"
        run = [str(stage.command), "run", "--freq", "1000", "--engine", f"{engine}", "--"]
        python: harness.Command = ["/usr/bin/python3", "-m", "test", "-v", "--junit-xml", results]
        done = stage.start(
            [*(run if engine else []), *python, test],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        )
        output, _ = done.communicate(timeout=1800)
        # Children that a test has left would go on writing captures while the folder is removed.
        with suppress(ProcessLookupError):
            os.killpg(done.pid, signal.SIGKILL)
        if not results.exists():
            return {test: f"ended with {done.returncode}\n{output[-2000:]}"}
        if engine and stage.run([stage.command, "report", "stackwatch.capture"]).returncode:
            return {test: "unsampled"}
        cases = {}
        for case in ElementTree.parse(results).iter("testcase"):
            bad = [part for part in case if part.tag in ("failure", "error", "skipped")]
            cases[case.attrib["name"]] = f"{bad[0].tag}\n{bad[0].text}" if bad else "passed"
        return cases


def compare(test: str) -> int:
    """Prints how the runs went, and returns the number of differences."""
    with ThreadPoolExecutor() as pool:
        plain, *sampled = pool.map(outcomes, [test] * 3, [None, *ENGINES])
    lines = [
        f"  {engine}: {name}: {plain.get(name, 'absent').split()[0]} became {outcome}"
        for engine, cases in zip(ENGINES, sampled)
        for name, outcome in ({name: "absent" for name in plain} | cases).items()
        if outcome.split()[0] != plain.get(name, "absent").split()[0]
    ]
    passed = sum(outcome == "passed" for outcome in plain.values())
    print(f"{test}: {passed} of {len(plain)} pass alone; {len(lines)} differences", flush=True)
    for line in lines:
        print(line, flush=True)
    return len(lines) if passed else 1


if __name__ == "__main__":
    with ThreadPoolExecutor(2) as tests:
        sys.exit(1 if sum(tests.map(compare, sys.argv[1:] or TESTS)) else 0)
