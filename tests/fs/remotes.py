"""Real OpenSSH on loopback, and a relay that can delay, stall or cut what passes through it."""

import getpass
import math
import os
import queue
import socket
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from support.downloads import is_root
from support.programs import Unavailable, find


def unprivileged():
    """A prefix for a command, under which file modes bind even root."""
    if not is_root():
        return []
    rights = "-dac_override,-dac_read_search"
    return [find("setpriv"), f"--bounding-set={rights}", f"--inh-caps={rights}"]


def new_key(path, passphrase=""):
    command = [find("ssh-keygen"), "-q", "-t", "ed25519", "-N", passphrase, "-f", str(path)]
    subprocess.run(command, check=True)
    return path


class OpenSsh:
    """Lets this user in with `key`. Its files go in `folder`."""

    def __init__(self, folder: Path):
        self.user = getpass.getuser()
        self.key = new_key(folder / "key")
        self.host_key = new_key(folder / "host")
        self.authorized_keys = folder / "authorized_keys"
        self.authorized_keys.write_text((folder / "key.pub").read_text())
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        if is_root():
            os.makedirs("/run/sshd", exist_ok=True)
        options = {
            "ListenAddress": "127.0.0.1",
            "AuthorizedKeysFile": self.authorized_keys,
            "StrictModes": "no",
            "PidFile": "none",
            "PasswordAuthentication": "no",
            "Subsystem": "sftp internal-sftp",
        }
        command = [*unprivileged(), find("sshd"), "-D", "-f", os.devnull, "-h", self.host_key]
        command += ["-p", str(self.port), "-E", folder / "log"]
        self._process = subprocess.Popen(command + [f"-o{k}={v}" for k, v in options.items()])
        while True:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
                return
            if self._process.poll() is not None:
                raise Unavailable(f"sshd did not start: {(folder / 'log').read_text().strip()}")
            time.sleep(0.02)

    def known_host(self, port=None):
        """The line that trusts this server, at its own port or a relay's."""
        return f"[127.0.0.1]:{port or self.port} {self.host_key.with_suffix('.pub').read_text()}"

    def close(self):
        self._process.terminate()
        self._process.wait()


class Relay:
    """`cut_after` bytes from the server, all connections are cut, once.

    `stall_after` bytes from the server, each connection falls silent and stays open.
    """

    def __init__(self, port, round_trip=0.0):
        self.cut_after = None
        self.stall_after = math.inf
        self.cuts = 0
        self.received = 0
        self._upstream = ("127.0.0.1", port)
        self._delay = round_trip / 2
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._sockets.append(self._listener)
        self._cut()

    def _cut(self):
        sockets, self._sockets = self._sockets, []
        for end in sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(self._upstream)
                self._sockets += [client, server]
                for start, end in ((client, server), (server, client)):
                    start.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    line = queue.SimpleQueue()
                    reading = (start, line, start is server)
                    threading.Thread(target=self._read, args=reading, daemon=True).start()
                    threading.Thread(target=self._write, args=(end, line), daemon=True).start()

    def _read(self, start, line, from_server):
        passed = 0
        with suppress(OSError):
            while data := start.recv(2**16):
                self.received += len(data) if from_server else 0
                if from_server and self.cut_after is not None and self.received > self.cut_after:
                    self.cut_after = None
                    self.cuts += 1
                    self._cut()
                passed += len(data)
                if not from_server or passed < self.stall_after:
                    line.put((time.monotonic() + self._delay, data))
        line.put(None)

    def _write(self, end, line):
        with suppress(OSError):
            while parcel := line.get():
                if (wait := parcel[0] - time.monotonic()) > 0:
                    time.sleep(wait)
                end.sendall(parcel[1])
            end.shutdown(socket.SHUT_WR)
