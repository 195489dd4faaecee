"""The C++ example, and the recipes of the manual with the real libraries that they are for."""

import re
import signal

import harness
from monitor.faults import Case, case, expect, main


def recipe(c: Case, name: str):
    built = harness.BINARY_DIR / "fixtures" / f"recipe_{name}"
    if not built.exists():
        harness.skip(f"the library for the {name} recipe was not found when configuring")
    return c.stage.add(built, c.dir.relative_to(c.stage.root))


@case(("glib", {}), ("libuv", {}), ("qt", {}), ("qt", {"QT_NO_GLIB": "1"}))
def only_the_slow_callback_is_a_hang(c: Case, name: str, env) -> None:
    assert c.run([recipe(c, name)], env=env).returncode == 0
    log = c.only_log()
    assert log.fault["kind"] == "hang" and log.fault["duration_ns"] >= 0.9e9, log.fault
    assert any("slow_callback" in function for function in log.functions()), log.functions()


@case()
def both_crash_reporters_report(c: Case) -> None:
    done = c.run([recipe(c, "crash_reporter")])
    assert done.returncode == -signal.SIGSEGV
    expect(r"\*\*\* SIGSEGV received", done.stderr)
    assert c.only_log().functions()[0] == "bad_store()"


@case()
def the_manual_quotes_the_recipes(_: Case) -> None:
    page = (harness.SOURCE_DIR / "docs/embedding.md").read_text()
    quotes = re.findall(r"\(\.\./(examples/recipes/[\w.]+)\).*?```\S+\n(.*?)```", page, flags=re.S)
    assert len(quotes) == 4
    for path, quote in quotes:
        source = (harness.SOURCE_DIR / path).read_text().split()
        for part in quote.split("...\n"):
            assert " ".join(part.split()) in " ".join(source), part


@case()
def thread_pool(c: Case) -> None:
    done = c.run([c.stage.fixture("thread_pool")])
    log = c.only_log()
    assert done.returncode == 0 and log.path.name in done.stdout
    assert log.verdict.startswith("payment stalled") and "charge_card(int)" in log.functions()
    assert log.fault["notes"] == {"version": "1.4.2", "order": "17"}
    crumbs = {crumb["text"]: crumb for crumb in log.fault["breadcrumbs"]}
    assert len(crumbs) == 20 and crumbs["charging order 17"]["tid"] == log.fault["tid"], crumbs
    expect("charging order 17", log.section("Breadcrumbs"))


main(at_once=7)
