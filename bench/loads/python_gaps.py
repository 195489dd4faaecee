"""Walks a syntax tree, reads the clock at every node, and adds up the gaps between readings.
Usage: python_gaps.py SECONDS [parent]      With "parent", the parent is the profiler."""

import ast
import gc
import os
import sys
import time
from pathlib import Path

GAP_NS = 6000  # a node takes about a microsecond


class Walker(ast.NodeVisitor):
    def __init__(self) -> None:
        self.gaps_ns = 0
        self.last_ns = time.perf_counter_ns()

    def visit(self, node: ast.AST) -> None:
        now = time.perf_counter_ns()
        if now - self.last_ns > GAP_NS:
            self.gaps_ns += now - self.last_ns
        self.last_ns = now
        self.generic_visit(node)


def cpu_elsewhere_ns() -> int:
    tasks = Path(f"/proc/{os.getppid()}/task").iterdir() if "parent" in sys.argv else ()
    parent = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)
    return parent + time.process_time_ns() - time.thread_time_ns()


def walk(tree: ast.AST, seconds: float) -> dict[str, float]:
    elsewhere = cpu_elsewhere_ns()
    walker = Walker()
    start = walker.last_ns
    while walker.last_ns < start + seconds * 1e9:
        walker.visit(tree)
    percent = 100 / (walker.last_ns - start)
    return {
        "gaps": walker.gaps_ns * percent,
        "elsewhere": (cpu_elsewhere_ns() - elsewhere) * percent,
    }


if __name__ == "__main__":
    source = ast.parse(Path(ast.__file__).read_text())
    gc.disable()
    walk(source, 1)
    for name, value in walk(source, float(sys.argv[1])).items():
        print(name, value, flush=True)
