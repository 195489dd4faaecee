"""A mixed job for the interpreter, for SECONDS of CPU time. Usage: python_job.py SECONDS"""

import ast
import json
import re
import sys
import time
import zlib
from pathlib import Path


def work(source: str) -> int:
    tree = ast.dump(ast.parse(source))
    words = sorted(re.findall(r"\w+", tree), key=str.lower)
    return len(zlib.compress(json.dumps(json.loads(json.dumps(words))).encode()))


if __name__ == "__main__":
    text = Path(json.decoder.__file__).read_text()
    while time.process_time() < float(sys.argv[1]):
        work(text)
