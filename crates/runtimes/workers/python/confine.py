"""The system calls with which a forked worker enters its sandbox.

These are the steps of `enter.rs` in hearth's sandbox crate, in the same order, for a process that
never runs exec.
"""

import ctypes
import os
import struct
from dataclasses import dataclass

CLONE_NEWCGROUP = 0x02000000
CLONE_NEWUTS = 0x04000000
CLONE_NEWIPC = 0x08000000
CLONE_NEWPID = 0x20000000
MS_NOSUID_NODEV_NOEXEC = 0x2 | 0x4 | 0x8
PR_SET_SECCOMP = 22
PR_SET_CHILD_SUBREAPER = 36
SECCOMP_MODE_FILTER = 2
CAPABILITY_VERSION_3 = 0x20080522
# Calls this new have the same number on every architecture, and no wrapper in older C libraries.
SYS_PIDFD_OPEN = 434
SYS_LANDLOCK_RESTRICT_SELF = 446

_libc = ctypes.CDLL(None, use_errno=True)
# Looked up once, here, so that no child pays for it.
_CALLS = {
    name: _libc[name] for name in ("capset", "mount", "prctl", "sethostname", "setns", "syscall", "unshare")
}


@dataclass
class Sandbox:
    """One request to the template: what `Spawn` in the sandbox crate's protocol holds."""

    directory: str
    hostname: str | None
    capabilities: int
    seccomp: bytes
    descriptors: dict[str, list[int]]

    def with_role(self, role: str) -> list[int]:
        return self.descriptors.get(role, [])


def _call(step: str, name: str, *arguments: object) -> int:
    result: int = _CALLS[name](*arguments)
    if result < 0:
        raise OSError(f"cannot {step}: {os.strerror(ctypes.get_errno())}")
    return result


def fork_into_new_namespace(own_namespace: int) -> int:
    """Like `os.fork`, but the child is process 1 of a new process namespace."""
    _call("make a process namespace", "unshare", CLONE_NEWPID)
    pid = -1
    try:
        pid = os.fork()
        return pid
    finally:
        if pid != 0:
            _call("leave a process namespace", "setns", own_namespace, CLONE_NEWPID)


def open_process(pid: int) -> int:
    return _call("open the new process", "syscall", SYS_PIDFD_OPEN, pid, 0)


def enter(sandbox: Sandbox) -> None:
    os.setsid()
    for cgroup in sandbox.with_role("cgroup"):
        os.write(cgroup, b"0")
    for namespace in sandbox.with_role("namespace"):
        _call("enter a namespace", "setns", namespace, 0)
    if sandbox.hostname is not None:
        hostname = sandbox.hostname.encode()
        _call("make namespaces", "unshare", CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP)
        _call("set the host name", "sethostname", hostname, ctypes.c_size_t(len(hostname)))
        _call(
            "mount /proc", "mount", b"proc", b"/proc", b"proc", ctypes.c_ulong(MS_NOSUID_NODEV_NOEXEC), None
        )
    else:
        _call("adopt orphans", "prctl", PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    os.chdir(sandbox.directory)

    # The template already runs as the sandbox's user, with no way to gain privileges.
    header = ctypes.create_string_buffer(struct.pack("Ii", CAPABILITY_VERSION_3, 0))
    low, high = sandbox.capabilities & 0xFFFFFFFF, sandbox.capabilities >> 32
    _call("drop capabilities", "capset", header, struct.pack("6I", low, low, low, high, high, high))
    for ruleset in sandbox.with_role("landlock"):
        _call("apply Landlock", "syscall", SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0)
    if sandbox.seccomp:
        instructions = ctypes.create_string_buffer(sandbox.seccomp)
        program = struct.pack("HP", len(sandbox.seccomp) // 8, ctypes.addressof(instructions))
        _call("apply seccomp", "prctl", PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER), program)
