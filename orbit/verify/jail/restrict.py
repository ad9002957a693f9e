"""What a process can give up by itself, with no privilege: files, signals, sockets and capabilities."""

import ctypes
import errno
import os
import socket
import struct
from pathlib import Path

import py_landlock as landlock
from py_landlock import AccessFs, AccessNet
from py_landlock.abi import get_supported_fs, get_supported_scope

from .libc import call
from .policy import DEVICES, SHARED_MEMORY, Policy

_READ = AccessFs.READ_FILE | AccessFs.READ_DIR | AccessFs.EXECUTE
_FILE = AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.EXECUTE | AccessFs.TRUNCATE
_UNIX_SOCKETS, _UNIX_SOCKETS_ABI = 1 << 16, 9  # newer than py-landlock's list


def landlock_abi() -> int:
    try:
        return int(landlock.get_abi_version())
    except landlock.LandlockError:
        return 0


def drop_privileges() -> None:
    """Root keeps its user id and loses its powers; no program that it starts brings them back."""
    pr_set_no_new_privs, capability_version = 38, 0x20080522
    call("prctl", pr_set_no_new_privs, 1, 0, 0, 0)
    call("capset", ctypes.create_string_buffer(struct.pack("Ii", capability_version, 0)), bytes(24))


def restrict_files(policy: Policy, abi: int, *, by_port: bool) -> None:
    """Also keeps signals and abstract sockets inside, where Landlock is new enough, and limits TCP."""
    version = landlock.ABIVersion(abi)
    handled = int(get_supported_fs(version)) | (_UNIX_SOCKETS if abi >= _UNIX_SOCKETS_ABI else 0)
    rules = [
        *((path, int(_READ)) for path in policy.readable),
        *((path, int(_FILE)) for path in DEVICES),
        (SHARED_MEMORY, int(_FILE | AccessFs.MAKE_REG | AccessFs.REMOVE_FILE)),  # for multiprocessing's locks
        (policy.writable, handled),
    ]
    attributes = landlock.RulesetAttr()
    attributes.handled_access_fs = handled
    attributes.scoped = get_supported_scope(version)
    attributes.handled_access_net = AccessNet.BIND_TCP | AccessNet.CONNECT_TCP if by_port else 0
    ruleset = landlock.create_ruleset(attributes)
    for port in policy.ports if by_port else ():
        landlock.add_rule(ruleset, landlock.NetPortAttr(AccessNet.CONNECT_TCP, port))
    for path, access in rules:
        if os.access(path, os.F_OK):
            rule = landlock.PathBeneathAttr()
            rule.allowed_access = access & handled & (handled if Path(path).is_dir() else int(_FILE))
            rule.parent_fd = os.open(path, os.O_PATH)
            landlock.add_rule(ruleset, rule)
            os.close(rule.parent_fd)
    landlock.restrict_self(ruleset, None)
    os.close(ruleset)


# By machine: its id in a seccomp filter; socket and socketpair; add_key, request_key and keyctl.
_CALLS = {
    "x86_64": (0xC000003E, 41, 53, (248, 249, 250)),
    "aarch64": (0xC00000B7, 198, 199, (217, 218, 219)),
}
_IO_URING_SETUP = 425  # a ring opens sockets without a system call
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _MACHINE, _FIRST_ARGUMENT, _SECOND_ARGUMENT, _THIRD_ARGUMENT = 0, 4, 16, 24, 32
_X32_CALLS = 0x40000000


def _step(operation: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, if_true, if_false, value)


_ALLOW = _step(_RETURN, 0x7FFF0000)
_DENY = _step(_RETURN, 0x00050000 | errno.EACCES)


def _when(value: int, *steps: bytes) -> list[bytes]:
    return [_step(_IF_EQUAL, value, if_false=len(steps)), *steps]


def restrict_calls(*, namespaces: bool, abi: int, tcp: bool) -> bool:
    """Deny the sockets that nothing else keeps inside, and the kernel's keyrings. False if seccomp cannot."""
    if os.uname().machine not in _CALLS or struct.calcsize("P") != 8:
        return False
    machine, socket_call, pair_call, key_calls = _CALLS[os.uname().machine]
    families = [socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK] if namespaces else []
    pairs = [_ALLOW]
    if namespaces or abi >= _UNIX_SOCKETS_ABI:
        families.append(socket.AF_UNIX)
    else:  # a pair of datagram sockets can send to any path
        pairs = [_step(_LOAD, _SECOND_ARGUMENT), _step(_AND, 0xF), *_when(socket.SOCK_STREAM, _ALLOW), _DENY]
    allowed = [step for family in families for step in _when(family, _ALLOW)]
    if tcp:  # and no other protocol of streams, which Landlock would not limit
        protocol = [_step(_LOAD, _THIRD_ARGUMENT), *_when(0, _ALLOW), *_when(socket.IPPROTO_TCP, _ALLOW)]
        stream = [
            _step(_LOAD, _SECOND_ARGUMENT),
            _step(_AND, 0xF),
            *_when(socket.SOCK_STREAM, *protocol),
            _DENY,
        ]
        allowed += [*_when(socket.AF_INET, *stream), *_when(socket.AF_INET6, *stream)]
    steps = [
        *(_step(_LOAD, _MACHINE), _step(_IF_EQUAL, machine, if_true=1), _DENY),
        *(_step(_LOAD, _NUMBER), _step(_IF_AT_LEAST, _X32_CALLS, if_false=1), _DENY),
        *(step for number in (*key_calls, _IO_URING_SETUP) for step in _when(number, _DENY)),
        *_when(socket_call, _step(_LOAD, _FIRST_ARGUMENT), *allowed, _DENY),
        *_when(pair_call, *pairs),
        _ALLOW,
    ]
    program = ctypes.create_string_buffer(b"".join(steps))
    pr_set_seccomp, filter_mode = 22, 2
    try:
        call(
            "prctl",
            pr_set_seccomp,
            filter_mode,
            struct.pack("HP", len(steps), ctypes.addressof(program)),
            0,
            0,
        )
    except OSError:
        return False
    return True
