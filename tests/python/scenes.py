"""scenes.py NAME: Python programs to look at. Those that block for good print a line first."""

import asyncio
import ctypes
import json
import os
import random
import re
import sys
import threading
import time

NEVER, _ = os.pipe()


def block():
    os.read(NEVER, 1)


def start(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def announce(**facts):
    os.write(1, json.dumps(facts).encode() + b"\n")


def is_in_block(thread):
    with open(f"/proc/self/task/{thread.native_id}/syscall") as call:
        return call.read().split()[1:2] == [hex(NEVER)]


def generators():
    def inner():
        yield block()

    def outer():
        yield from inner()

    return sum(item for item in outer())


def coroutines():
    async def stream():
        await asyncio.sleep(0)
        yield block()

    async def consume():
        return [item async for item in stream()]

    async def main():
        await consume()

    asyncio.run(main())


def größe():
    def 计算():
        def 𠮷():
            block()

        𠮷()

    计算()


def through_c():
    class Slow:
        def __init__(self, waits):
            if waits:
                self.missing

        def __getattr__(self, _name):
            sorted([1], key=lambda _: block())

    for turn in range(200):  # the interpreter specializes a call that it has often made
        Slow(turn == 199)


def while_handling():
    try:
        raise KeyError
    except KeyError:

        class Body:
            value = (
                1,
                block(),
            )


def deep(levels=300):
    return deep(levels - 1) if levels else block()


def generated():
    source = "def long():\n" + "    x = len([1, 2])\n\n" * 3000 + "    block()\nlong()\n"
    exec(compile(source, "/no/such/földer/模板.py", "exec"), {"block": block})


def frames():
    shapes = [generators, coroutines, größe, through_c, while_handling, deep, generated]
    threads = [start(shape) for shape in shapes]
    while not all(map(is_in_block, threads)):
        time.sleep(0.01)
    stacks = {}
    for thread in threads:
        frame = sys._current_frames()[thread.ident]
        stacks[thread.native_id] = places = []
        while frame:
            places.append([frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno])
            frame = frame.f_back
    announce(stacks=stacks)
    block()


def validate():
    re.match(r"(a+)+$", "a" * 60 + "!")


def gil():
    def hog():
        announce(holder=threading.get_native_id())
        time.sleep(0.2)
        validate()

    async def serve():
        start(hog)
        while True:
            await asyncio.sleep(0.01)

    asyncio.run(serve())


def crossed_locks(kind):
    meeting = threading.Barrier(2)

    def transfer(first, second):
        with first:
            meeting.wait()
            second.acquire()

    def refund(first, second):
        with first:
            meeting.wait()
            with second:
                pass

    one, other = kind(), kind()
    threads = [start(transfer, one, other), start(refund, other, one)]
    idle = start(threading.Event().wait)
    announce(tids=[thread.native_id for thread in threads], idle=idle.native_id)
    threads[0].join()


def locks():
    crossed_locks(threading.Lock)


def rlocks():
    crossed_locks(threading.RLock)


def gil_and_mutex():
    """As an extension does that waits for its own mutex without releasing the GIL."""
    mutex = ctypes.create_string_buffer(64)
    keeping_gil = ctypes.PyDLL(None)

    def flush():
        announce(holder=threading.get_native_id())
        keeping_gil.pthread_mutex_lock(mutex)

    keeping_gil.pthread_mutex_lock(mutex)
    start(flush)
    while True:
        time.sleep(0.01)


def gil_changes_hands():
    def spin():
        while True:
            pass

    def nap():
        while True:
            time.sleep(0.001)

    for function in (spin, spin, nap, nap):
        start(function)
    announce()
    spin()


def stall():
    def fetch_price():
        time.sleep(600)

    async def handler():
        await asyncio.sleep(0.1)
        fetch_price()

    asyncio.run(handler())


def crash():
    def read_header():
        ctypes.CDLL(sys.argv[2])[sys.argv[3]](None)

    read_header()


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(500))


def shares():
    """It reads its CPU clock seldom: on a loaded machine, that moves its turns off the tick."""

    def work(turns):
        for _ in range(turns):
            sum(range(100))

    def three_tenths(turns):
        work(3 * turns)

    def the_rest(turns):
        work(7 * turns)

    chance = random.Random(1)
    while time.thread_time() < 3:
        turns = chance.randrange(8000, 16000)
        three_tenths(turns)
        the_rest(turns)


def calls():
    """Functions f0 to f39, of which fN calls only f(2N+1) and f(2N+2), in four ways."""
    ways = ["f{}()", "list(map(lambda _: f{}(), [0]))", "next(f{}() for _ in [0])", "str(f{}())"]
    source = ""
    for number in range(40):
        callees = [callee for callee in (2 * number + 1, 2 * number + 2) if callee < 40]
        body = "; ".join(ways[callee % 4].format(callee) for callee in callees)
        source += f"def f{number}(): {body or 'pass'}\n"
    functions = {}
    exec(compile(source, "/no/tree.py", "exec"), functions)
    while time.process_time() < 1.5:
        for _ in range(100):
            functions["f0"]()


def reuse():
    """Each job's code is freed before the next is made, and calls the marker of its own number."""
    markers = {"burn": burn}
    for number in range(7):
        exec(f"def marker{number}(): burn(0.002)", markers)
    addresses = set()
    for turn in range(400):
        exec(compile(f"def job{turn}(): marker{turn % 7}()", "/no/jobs.py", "exec"), markers)
        job = markers.pop(f"job{turn}")
        addresses.add(id(job.__code__))
        job()
        del job
    announce(addresses=len(addresses))


def brief():
    burn(0.4)
    time.sleep(0.2)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
