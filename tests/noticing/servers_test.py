"""Debian's servers, idle and then under a healthy load, give no log with --hang-after 1000."""

import shutil
import socket
import sys
import time
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from monitor.faults import Case, case, main, until

SECONDS = 2
GET = b"GET / HTTP/1.0\r\n\r\n"

NGINX = """daemon off; worker_processes 2; pid pid; error_log stderr; events {}
http { access_log off; %s server { listen unix:socket; return 200 "hello"; } }
""" % " ".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))

NODE = "require('http').createServer((_, reply) => reply.end('hello')).listen('socket')"

ASYNCIO = """
import asyncio
async def answer(reader, writer):
    writer.write(await asyncio.to_thread(bytes.upper, await reader.readline()))
    writer.close()
async def serve():
    await (await asyncio.start_unix_server(answer, "socket")).serve_forever()
asyncio.run(serve())
"""


def need(program: str) -> str:
    postgres = ":".join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    found = shutil.which(program, path=f"/usr/bin:/usr/sbin:{postgres}")
    if not found:
        raise unittest.SkipTest(f"{program} is not installed")
    return found


def stays_quiet(c: Case, command: list[str], request: Callable[[], bool]) -> None:
    def load(_: int) -> bool:
        end = time.monotonic() + SECONDS
        while (answered := request()) and time.monotonic() < end:
            time.sleep(0.002)
        return answered

    server = c.start(c.watched(*command, options="--hang-after 1000"))
    until("an answer", request)
    time.sleep(SECONDS)
    with ThreadPoolExecutor(2) as clients:
        assert all(clients.map(load, range(2)))
    assert server.poll() is None
    c.no_log()


@case(
    ("nginx", ["-p", ".", "-c", "nginx.conf"], GET, b"200 OK"),
    ("memcached", ["-s", "socket"], b"set a 0 0 1\r\nx\r\n", b"STORED"),
    ("redis-server", ["--port", "0", "--unixsocket", "socket"], b"SET a 1\r\n", b"+OK"),
    ("node", ["-e", NODE], GET, b"200 OK"),
    (Path(sys.executable).name, ["-c", ASYNCIO], b"hello\n", b"HELLO"),
)
def server(c: Case, program: str, arguments: list[str], question: bytes, answer: bytes) -> None:
    def request() -> bool:
        with socket.socket(socket.AF_UNIX) as client:
            if client.connect_ex(str(c.dir / "socket")):
                return False
            client.sendall(question)
            return answer in client.recv(4096)

    (c.dir / "nginx.conf").write_text(NGINX)
    stays_quiet(c, [need(program), *arguments], request)


@case()
def postgresql(c: Case) -> None:
    def request() -> bool:
        query = "CREATE TEMP TABLE t AS SELECT generate_series(1, 1000) n; SELECT sum(n) FROM t"
        return "500500" in c.run([need("psql"), "-h", c.dir, "-c", query, "postgres"]).stdout

    c.run([need("initdb"), "--no-sync", "data"], check=True)
    stays_quiet(c, [need("postgres"), "-D", "data", "-h", "", "-k", str(c.dir)], request)


main(at_once=6)
