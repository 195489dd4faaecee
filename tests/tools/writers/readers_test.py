"""Each export is read by its real reader, which must find the capture's own totals."""

import json
import re
import unittest
from collections import Counter
from pathlib import Path
from typing import Any

import known
from known import BLOCKED, LEAVES, PERIOD_NS, SHOWN, TOTAL


def load(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


class Json(known.Case):
    def test_totals(self) -> None:
        report = load(self.export("json"))
        self.assertEqual(report["samples"], TOTAL)
        self.assertEqual(report["states"]["blocked"], BLOCKED)
        self.assertEqual(report["lost"]["ring_full"], 7)
        self.assertEqual(
            report["events"], [{"name": "wall-clock", "samples": TOTAL, "period_ns": PERIOD_NS}]
        )
        threads = [(t["tid"], t["name"], t["samples"]) for t in report["threads"]]
        self.assertEqual(threads, [(100, "app", 100), (101, known.HOSTILE_THREAD, 50)])

    def test_stacks_are_leaf_first(self) -> None:
        report = load(self.export("json", "--tid", "100"))
        stacks = {
            ";".join(report["frames"][at]["name"] for at in stack["frames"]): stack["samples"]
            for stack in report["stacks"]
        }
        self.assertEqual(
            stacks, {"scan;parse;main": 30, "render;main": 20, "wait_for_lock;main": 50}
        )

    def test_folded_agrees_for_each_choice(self) -> None:
        choices = {"--state=cpu": 100, "--state=blocked": 50, "--tid=101": 50, "--tid=9": 0}
        for choice, expected in choices.items():
            lines = self.export("folded", choice).read_text().splitlines()
            self.assertEqual(sum(int(line.rsplit(" ", 1)[1]) for line in lines), expected)
            self.assertEqual(load(self.export("json", choice))["samples"], expected)

    def test_no_text_format_holds_an_escape_code(self) -> None:
        for name in ["text", "folded", "json", "framemap", "html", "trace"]:
            self.assertNotIn("\x1b", self.export(name).read_text(encoding="utf-8"), name)


class Trace(known.Case):
    def test_slices_nest_and_add_up(self) -> None:
        opened: dict[int, list[Any]] = {100: [], 101: []}
        clock = {100: 0.0, 101: 0.0}
        slices = []
        for event in load(self.export("trace"))["traceEvents"]:
            stack = opened[event["tid"]]
            self.assertGreaterEqual(event["ts"], clock[event["tid"]])
            clock[event["tid"]] = event["ts"]
            if event["ph"] == "B":
                stack.append(event)
            elif event["ph"] == "E":
                begin = stack.pop()
                self.assertEqual(event["ts"] - begin["ts"], event["args"]["samples"] * 10_000)
                slices.append((len(stack), begin["name"], begin["ts"], event["args"]["samples"]))
        self.assertEqual(opened, {100: [], 101: []})
        self.assertEqual(sum(count for depth, _, _, count in slices if depth == 0), TOTAL)
        self.assertIn((2, "scan", 0, 30), slices)
        self.assertIn((2, "[blocked in futex]", 500_000, BLOCKED), slices)
        self.assertIn((1, SHOWN, 0, 40), slices)


class Pprof(known.Case):
    def pprof(self, *options: str) -> str:
        return self.output_of(known.need("go"), "tool", "pprof", *options, self.export("pprof"))

    def test_totals(self) -> None:
        top = self.pprof("-top", "-sample_index=samples")
        self.assertIn(f"Total samples = {TOTAL}", top)
        flat = re.findall(r"^ +([1-9]\d*)(?: +\S+){4} +(.+)$", top, re.M)
        self.assertEqual({name: int(count) for count, name in flat}, LEAVES)
        self.assertIn("Total samples = 1500ms", self.pprof("-top", "-unit=ms"))

    def test_labels_and_mappings(self) -> None:
        blocked = self.pprof("-top", "-sample_index=samples", "-tagfocus=state=blocked")
        self.assertIn(f"accounting for {BLOCKED},", blocked)
        raw = self.pprof("-raw")
        self.assertIn(f"/nonexistent/app {known.BUILD_ID}", raw)
        self.assertIn("thread:[app] tid:[100]", raw)


class Perf(known.Case):
    def perf(self, *arguments: str) -> str:
        return self.output_of(known.need("perf"), *arguments, "-i", self.export("perf"))

    def test_totals(self) -> None:
        report = self.perf("report", "--stdio", "--no-children", "-gnone", "-n", "--sort=dso")
        self.assertIn(f"Samples: {TOTAL}  of event 'wall-clock'", report)
        self.assertIn(f"Event count (approx.): {TOTAL * PERIOD_NS}", report)
        self.assertRegex(report, rf"100.00% +{TOTAL} +app")

    def test_threads_stacks_and_build_ids(self) -> None:
        samples = self.perf("script", "-F", "comm,tid,ip,dso").strip().split("\n\n")
        self.assertEqual(
            Counter(sample.split("\n")[0].split()[-1] for sample in samples),
            {"100": 100, "101": 50},
        )
        self.assertEqual(sum(sample.count("/nonexistent/app") == 3 for sample in samples), 30)
        self.assertEqual(sum("[truncated]" in sample for sample in samples), 10)
        self.assertIn(f"{known.BUILD_ID} /nonexistent/app", self.perf("buildid-list"))

    def test_we_read_it_back(self) -> None:
        report = load(self.export("json", source=self.export("perf")))
        self.assertEqual({t["tid"]: t["samples"] for t in report["threads"]}, {100: 100, 101: 50})


class Sqlite(known.Case):
    def query(self, sql: str) -> list[list[Any]]:
        rows = self.output_of(known.need("sqlite3"), "-json", self.export("sqlite"), sql)
        return [list(row.values()) for row in json.loads(rows)]

    def test_totals(self) -> None:
        self.assertEqual(self.query("PRAGMA integrity_check"), [["ok"]])
        self.assertEqual(
            self.query(
                "SELECT report_value, count(*), sum(event_count), sum(thread_state = 'Running')"
                " FROM perf_sample JOIN perf_report r ON r.id = event_type_id"
                " JOIN perf_thread USING (thread_id)"
            ),
            [["wall-clock", TOTAL, TOTAL * PERIOD_NS, TOTAL - BLOCKED]],
        )

    def test_leaves_by_both_ways_to_a_name(self) -> None:
        rows = self.query(
            "SELECT d.data, count(*) FROM perf_sample JOIN perf_callchain c USING (callchain_id)"
            " JOIN data_dict d ON d.id = c.name JOIN perf_files f"
            " ON f.file_id = c.file_id AND f.serial_id = c.symbol_id AND f.symbol = d.data"
            " WHERE depth = (SELECT max(depth) FROM perf_callchain"
            " WHERE callchain_id = c.callchain_id) GROUP BY 1"
        )
        self.assertEqual(dict(rows), LEAVES)


class Merge(known.Case):
    def test_equal_rates_add_up(self) -> None:
        report = load(self.export("json", self.capture))
        self.assertEqual((report["samples"], report["lost"]["ring_full"]), (2 * TOTAL, 14))
        self.assertEqual(report["warnings"], [])

    def test_unequal_rates_are_weighed_by_time(self) -> None:
        for period_ns, scale in [(1_000_000, 10), (4_000_000, 2.5)]:
            report = load(self.export("json", self.make_capture("faster", period_ns)))
            self.assertEqual(report["samples"], TOTAL + TOTAL * scale)
            self.assertEqual([event["period_ns"] for event in report["events"]], [period_ns])
            self.assertIn("rates differ", report["warnings"][0])

    def test_a_frame_map_merges_with_a_capture(self) -> None:
        report = load(self.export("json", self.export("framemap")))
        self.assertEqual(report["samples"], 2 * TOTAL)


if __name__ == "__main__":
    unittest.main()
