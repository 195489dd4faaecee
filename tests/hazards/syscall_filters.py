"""Seccomp filters as systemd builds them from a unit's settings, as BPF programs."""

import ctypes
import errno
import functools
import mmap
import subprocess
import tempfile

KILL, ALLOW, ERRNO = 0x80000000, 0x7FFF0000, 0x50000
MASKED_EQUAL = 7
NAMESPACE_FLAGS = (0x20000, 0x2000000, 0x4000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000)


class Comparison(ctypes.Structure):
    _fields_ = [
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    ]


@functools.cache
def _sets() -> dict[str, list[str]]:
    listing = subprocess.check_output(
        ["systemd-analyze", "syscall-filter"], text=True, stderr=subprocess.DEVNULL
    )
    blocks = [
        [line.strip() for line in block.splitlines() if not line.strip().startswith("#")]
        for block in listing.split("\n\n")
    ]
    return {block[0]: block[1:] for block in blocks if block}


def calls(setting: str) -> set[str]:
    """What SystemCallFilter= allows, given as in "@system-service ~@ipc"."""
    allowed: set[str] = set()
    for word in setting.split():
        name = word.lstrip("~")
        named = calls(" ".join(_sets()[name])) if name.startswith("@") else {name}
        allowed = allowed - named if word.startswith("~") else allowed | named
    return allowed


def _compile(default: int, rules: list[tuple[str, int, tuple[int, int] | None]]) -> bytes:
    """A rule is a call, its action, and maybe an argument with the bits that it must have."""
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(default))
    for name, action, bits in rules:
        call = library.seccomp_syscall_resolve_name(name.encode())
        test = ctypes.byref(Comparison(bits[0], MASKED_EQUAL, bits[1], bits[1])) if bits else None
        if call >= 0:
            assert library.seccomp_rule_add_array(context, action, call, bool(bits), test) == 0
    with tempfile.TemporaryFile() as file:
        assert library.seccomp_export_bpf(context, file.fileno()) == 0
        library.seccomp_release(context)
        file.seek(0)
        return file.read()


def allowing(setting: str, error_number: int = 0) -> bytes:
    """SystemCallFilter=, with SystemCallErrorNumber= if one is given."""
    rules = [(name, ALLOW, None) for name in sorted(calls(setting))]
    return _compile(ERRNO | error_number if error_number else KILL, rules)


def hardening() -> bytes:
    """MemoryDenyWriteExecute=yes and RestrictNamespaces=yes."""
    deny = ERRNO | errno.EPERM
    return _compile(
        ALLOW,
        [
            ("mmap", deny, (2, mmap.PROT_WRITE | mmap.PROT_EXEC)),
            ("mprotect", deny, (2, mmap.PROT_EXEC)),
            ("clone3", ERRNO | errno.ENOSYS, None),
            ("setns", deny, None),
            *[(call, deny, (0, flag)) for call in ("clone", "unshare") for flag in NAMESPACE_FLAGS],
        ],
    )
