"""A real `serve` process on a free port of this machine, and a plain client for it."""

import contextlib
import http.client
import json
import os
import re
import ssl
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Server:
    process: subprocess.Popen
    greeting: str
    log_file: Path
    port: int
    tls: bool
    token: str | None
    author_token: str | None

    @property
    def url(self):
        """Always by loopback, even with --lan."""
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self.log_file.read_text()

    def connect(self):
        if not self.tls:
            return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=120, context=context)

    def request(self, method, path, body=None, token=None, headers=None):
        headers = (headers or {}) | ({"Authorization": f"Bearer {token}"} if token else {})
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body, **options):
        return self.request("POST", path, body, **options)

    def peak_mb(self):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024


@contextlib.contextmanager
def serving(*args, env=None):
    """Its state goes to a temporary folder, unless `env` names another."""
    with tempfile.TemporaryDirectory() as folder, open(log_file := Path(folder, "log"), "w") as log:
        command = [sys.executable, "-m", "edge_retrieval", "serve", "--port", "0", *map(str, args)]
        env = os.environ | {"STATE_DIRECTORY": f"{folder}/state"} | (env or {})
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=env) as process:
            try:
                greeting = _greeting(process)
                address = re.search(r"(https?)://[^:]+:(\d+)", greeting)
                assert address, log_file.read_text()
                token, author = (re.search(rf"{name}:.*?(\w+)\n", greeting) for name in ("API key", "Author"))
                port, tls = int(address[2]), address[1] == "https"
                yield Server(process, greeting, log_file, port, tls, token and token[1], author and author[1])
            finally:
                process.terminate()


def _greeting(process):
    """It is written all at once, when the server is ready."""
    return os.read(process.stdout.fileno(), 1 << 16).decode()
