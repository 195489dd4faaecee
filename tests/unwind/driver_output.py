"""Reads what driver.c prints."""

import subprocess
from dataclasses import dataclass, field

WAYS = {"signal", "signal-bare", "blocked", "blocked-warm", "blocked-builtin", "blocked-live"}
MARK_GAP = 9


@dataclass
class Scene:
    tid: int
    stacks: dict[str, list[int]] = field(default_factory=dict)
    rooted: set[str] = field(default_factory=set)


def read_scenes(driver: "subprocess.Popen[str]") -> dict[str, Scene]:
    assert driver.stdout
    scenes: dict[str, Scene] = {}
    for line in driver.stdout:
        if line == "done\n":
            return scenes
        name, tid, way, stop, *pcs = line.split()
        scene = scenes.setdefault(name, Scene(int(tid)))
        scene.stacks[way] = [int(pc, 16) for pc in pcs]
        if stop == "root":
            scene.rooted.add(way)
    raise AssertionError(f"the driver ended early, with status {driver.wait()}")
