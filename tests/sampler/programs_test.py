"""Debian's stripped programs, built without frame pointers, under `stackwatch run`."""

import collections
import json
import lzma
import random
import shutil
import time
import unittest

import harness
from recording import Case, Stack, total

PYTHON = """
import json, re, sys, time
def work():
    while time.thread_time() < 1.5:
        text = json.dumps([{"n": n, "s": str(n) * 3} for n in range(3000)])
        found = len(re.findall(r"\\d+", text)) + len(sorted(json.loads(text), key=str))
    return found
def descend(levels):  # map() puts C frames between the Python ones
    return sum(map(descend, [levels - 1])) if levels else work()
print(descend(int(sys.argv[1])))
sys.exit(3)
"""

SQL = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 1000000)
    select i, printf('%x', i * 2654435761 % 1000003) as s from n;
create index by_s on t(s);
select count(*), count(distinct s) from t;
select count(*) from t a join t b on a.s = b.s;
"""


class Programs(Case):
    def need(self, program: str) -> str:
        return shutil.which(program) or self.skipTest(f"{program} is not installed")

    def recorded(self, command: harness.Command, *options: str) -> harness.Command:
        return super().recorded(command, "--freq", "250", *options)

    def check_stacks(self, takes_timer: bool = True) -> list[Stack]:
        stacks = self.stacks("cpu")
        samples = [s for s in stacks if not s.is_mark]
        rooted = 1 - total(s for s in samples if s.is_truncated) / total(samples)
        marks: collections.Counter[str] = collections.Counter()
        for stack in stacks:
            marks[stack.frames[0]] += stack.periods * stack.is_mark
        print(
            f"{self.id()}: {rooted:.2%} of {total(samples)} samples reach their root;"
            f" {marks.total() / total(stacks):.2%} of CPU time is in marks {dict(+marks)}"
        )
        self.assertGreaterEqual(total(samples), 100)
        self.assertGreaterEqual(rooted, 0.99, [s for s in samples if s.is_truncated])
        if takes_timer:
            # Finding out that a thread needs the timer costs a few periods, however long it runs.
            if marks.total() > 8 + 0.01 * total(stacks):
                self.fail(f"{marks}\n{self.report().partition('Sampling health')[2]}")
        return samples

    def python(self, levels: int) -> list[Stack]:
        done = self.stage.run(self.recorded(["/usr/bin/python3", "-c", PYTHON, str(levels)]))
        self.assertEqual((done.returncode, done.stdout), (3, "9000\n"), done.stderr)
        return self.check_stacks()

    def test_python(self) -> None:
        samples = self.python(0)
        inside = total(s for s in samples if "PyEval_EvalCode" in s.frames)
        self.assertGreater(inside, 0.9 * total(samples))

    def test_python_200_frames_deep(self) -> None:
        # A level is four C frames or more, but only three in Debian's Python 3.13.
        is_3_13 = self.succeed(["/usr/bin/python3", "-V"]).startswith("Python 3.13")
        samples = self.python(67 if is_3_13 else 50)
        self.assertGreater(total(s for s in samples if len(s.frames) >= 200), 0.9 * total(samples))

    def test_xz_with_two_workers(self) -> None:
        generator = random.Random(1)
        words = [generator.randbytes(4).hex() for _ in range(5000)]
        text = " ".join(generator.choices(words, k=400_000)).encode()
        command = self.recorded([self.need("xz"), "-T2", "--block-size=1MiB", "-c"])
        self.assertEqual(lzma.decompress(self.succeed(command, input=text, text=False)), text)
        samples = self.check_stacks(takes_timer=False)  # its workers block every signal
        main = total(s for s in samples if any("libc_start" in frame for frame in s.frames))
        self.assertLess(main, 0.1 * total(samples))
        threads = json.loads(self.report("--format", "json", "--state", "cpu"))["threads"]
        self.assertEqual(sum(thread["samples"] > 0.2 * total(samples) for thread in threads), 2)

    def test_sqlite(self) -> None:
        output = self.succeed(self.recorded([self.need("sqlite3"), ":memory:"]), input=SQL)
        self.assertEqual(output, "1000000|1000000\n1000000\n")
        samples = self.check_stacks()
        if "libsqlite3" not in self.succeed(["ldd", self.need("sqlite3")]):
            self.skipTest("the stacks are whole, but this sqlite3 is stripped of SQLite's names")
        inside = total(s for s in samples if "sqlite3_step" in s.frames)
        self.assertGreater(inside, 0.9 * total(samples))

    def test_redis_under_load(self) -> None:
        options = ["--port", "0", "--unixsocket", "socket", "--save", "", "--logfile", "log"]
        server = self.stage.start(self.recorded([self.need("redis-server"), *options]))
        while not (self.stage.work / "socket").exists():
            self.assertIsNone(server.poll())
            time.sleep(0.02)
        load = ["-s", "socket", "-n", "300000", "-P", "16", "-r", "100000", "-q"]
        self.succeed([self.need("redis-benchmark"), *load, "-t", "set,get,incr,lpush,zadd"])
        client = [self.need("redis-cli"), "-s", "socket"]
        # Before version 6.2, the benchmark sends a few more than it was asked to.
        self.assertGreaterEqual(int(self.succeed([*client, "llen", "mylist"])), 300000)
        self.succeed([*client, "shutdown", "nosave"])
        self.assertEqual(server.wait(60), 0)
        samples = self.check_stacks()
        loop = {"aeMain", "aeProcessEvents"}  # either may be inlined or a tail call
        serving = total(s for s in samples if loop & set(s.frames) and s.thread == "redis-server")
        self.assertGreater(serving, 0.9 * total(samples))


if __name__ == "__main__":
    unittest.main()
