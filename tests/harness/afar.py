"""A client on another machine: it has a token's kubeconfig, and no data folder."""

import os
from pathlib import Path

from harness.kubernetes import Api
from harness.server import Server


class Pipeline(Server):
    """`flags` are those of `hearth token create`."""

    def __init__(self, server: Server, name: str, *flags: str):
        super().__init__(server.binary, server.folder / f"pipeline-{name}")
        self.folder.mkdir(exist_ok=True)
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.folder)}
        self.created = server.run("token", "create", name, *flags)
        self.kubeconfig = self.folder / "kubeconfig"
        self.kubeconfig.write_text(self.created.stdout)

    def command(self, *args: str | Path) -> list[str | Path]:
        return [self.binary, "--kubeconfig", self.kubeconfig, *args]

    def kubernetes(self) -> Api:
        return Api(self.kubeconfig)
