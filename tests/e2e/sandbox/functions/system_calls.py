"""Run by a probe as a child, which inherits its confinement. Prints which calls the kernel allowed."""

import ctypes
import json
import os
import signal
import tempfile

NAMESPACES = {"user": 0x10000000, "mount": 0x20000, "network": 0x40000000, "process": 0x20000000}
STACK_SIZE = 1 << 16

libc = ctypes.CDLL(None)


def clone(flags):
    stack = ctypes.create_string_buffer(STACK_SIZE)
    top = ctypes.c_void_p(ctypes.addressof(stack) + STACK_SIZE)
    pid = libc.clone(libc._exit, top, flags | signal.SIGCHLD, None)
    return pid > 0 and os.waitpid(pid, 0) == (pid, 0)


with tempfile.TemporaryDirectory() as folder:
    allowed = {
        "clone": clone(0),
        **{f"clone {kind}": clone(flag) for kind, flag in NAMESPACES.items()},
        **{f"unshare {kind}": libc.unshare(flag) == 0 for kind, flag in NAMESPACES.items()},
        "mount": libc.mount(b"none", folder.encode(), b"tmpfs", 0, None) == 0,
    }
    libc.umount(folder.encode())
print(json.dumps([call for call, is_allowed in allowed.items() if is_allowed]))
