"""What a busy Python program pays, with its Python frames."""

import shutil
from functools import partial
from pathlib import Path
from statistics import median

from figures import Results, spread
from lab import Lab, Word, interleave

SECONDS = 2


def whole_cost(lab: Lab, results: Results) -> None:
    """a busy Python program at the defaults, and under py-spy if that is on the PATH"""
    script = Path(shutil.copy(Path(__file__).parent.parent / "loads/python_gaps.py", lab.loads))
    script.chmod(0o644)
    load: list[Word] = ["/usr/bin/python3", script, SECONDS]
    commands = {"bare": load, "stackwatch": [*lab.under_run(), *load]}
    if spy := shutil.which("py-spy"):
        for options in "", "--native", "--nonblocking":
            record = f"record -f raw -o spy.txt {options} --".split()
            # py-spy often fails to wait for its child, after the figures have been printed.
            forgiving = ["sh", "-c", '"$@"; true', "sh", spy]
            commands[f"py-spy {options}".strip()] = [*forgiving, *record, *load, "parent"]
    runs = interleave({name: partial(lab.run, c) for name, c in commands.items()}, lab.repeats)
    floor = median(run["gaps"] for run in runs.pop("bare"))
    costs = {name: [r["gaps"] - floor + r["elsewhere"] for r in runs[name]] for name in runs}
    ours = costs.pop("stackwatch")
    beside = "; ".join(f"{name}: {spread(cost, '%')}" for name, cost in costs.items())
    measure = "a busy Python program, whole cost at the defaults, of a core"
    results.at_most(measure, ours, "%", 1, beside or "py-spy is not installed")
    rows = [
        [
            name,
            spread([r["gaps"] - floor for r in own], "%"),
            spread([r["elsewhere"] for r in own], "%"),
        ]
        for name, own in runs.items()
    ]
    results.detail("Python at 100 Hz", ["profiler", "in the thread", "elsewhere"], rows)
