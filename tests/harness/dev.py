"""One `hearth dev`, and what it has shown."""

import contextlib
import re
import signal
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from harness import web
from harness.server import COMMAND_TIMEOUT, Server, Words
from harness.waiting import PATIENCE, wait_until


class Dev(contextlib.AbstractContextManager):
    """Has the data folder and the variables of `server`, which need not run. Its output goes to `folder`."""

    def __init__(self, server: Server, folder: Path, args: Words):
        self.server, self._out, self._err = server, folder / "dev.out", folder / "dev.err"
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                server.command("dev", *args), stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=server.env
            )

    def __exit__(self, *_: object) -> None:
        print(self.stdout(), self.stderr())
        try:
            self.stop()
        finally:
            self.process.kill()
            self.process.wait()

    def stdout(self) -> str:
        return self._out.read_text()

    def stderr(self) -> str:
        return self._err.read_text()

    def stop(self, how: signal.Signals = signal.SIGINT) -> int:
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def await_message(self, text: str, count: int = 1) -> None:
        wait_until(lambda: self.stderr().count(text) >= count or self.process.poll(), COMMAND_TIMEOUT)
        assert text in self.stderr()

    def url(self) -> str:
        """The latest that it has printed."""
        self.await_message("ready in")
        printed = re.findall("^http.*", self.stdout(), re.MULTILINE)[-1]
        has_own_server = "hearth is serving on" in self.stderr()
        return printed if has_own_server else self.server.gateway + urlsplit(printed).path

    def await_answer(self, text: str) -> None:
        """No request may fail meanwhile."""
        url = self.url()
        wait_until(lambda: web.get(url).text == text)
