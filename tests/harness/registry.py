"""A registry on loopback whose every answer a test can change, and the Secrets that log in to one."""

import base64
import functools
import json

from harness import manifests
from harness.images import Blob
from harness.origin import Handler, Origin, reply


def basic(login: str) -> str:
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def pull_secret(name: str, registry: str, login: str) -> dict:
    user, password = login.split(":", 1)
    config = json.dumps({"auths": {registry: {"username": user, "password": password}}})
    return manifests.secret(name, **{".dockerconfigjson": config}) | {
        "type": "kubernetes.io/dockerconfigjson"
    }


def path_of(repository: str, blob: Blob) -> str:
    return f"/v2/{repository}/{'manifests' if blob.parts else 'blobs'}/{blob.digest}"


class Registry(Origin):
    """With `login`, it wants Basic authentication."""

    def publish(self, repository: str, top: Blob, tag: str = "latest") -> str:
        """Returns the image's name."""
        for blob in top.with_all_parts():
            self.put(path_of(repository, blob), functools.partial(self.send, blob))
        self.put(f"/v2/{repository}/manifests/{tag}", functools.partial(self.send, top))
        return f"{self.address}/{repository}:{tag}"

    def send(self, blob: Blob, handler: Handler) -> None:
        if self.login and handler.headers["Authorization"] != basic(self.login):
            reply(handler, 401, WWW_Authenticate='Basic realm="tests"')
        else:
            reply(handler, 200, blob.content, Content_Type=blob.media_type, Docker_Content_Digest=blob.digest)
