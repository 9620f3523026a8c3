"""Real OpenSSH, Samba and a stand-in for S3 on loopback, and a relay that injects faults."""

import getpass
import math
import os
import queue
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from support.downloads import cached_venv, is_root
from support.programs import Unavailable, find, skip_on_windows

S3_PACKAGES = ("s3fs==2026.9.0", "moto[s3]==5.2.7", "flask==3.1.3", "flask-cors==6.1.0")


def unprivileged():
    """A prefix for a command, under which file modes bind even root."""
    skip_on_windows("Windows has no file modes")
    if not is_root():
        return []
    rights = "-dac_override,-dac_read_search"
    return [find("setpriv"), f"--bounding-set={rights}", f"--inh-caps={rights}"]


def new_key(path, passphrase=""):
    command = [find("ssh-keygen"), "-q", "-t", "ed25519", "-N", passphrase, "-f", str(path)]
    subprocess.run(command, check=True)
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def await_port(port, process, log):
    while True:
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        if process.poll() is not None:
            raise Unavailable(f"the server did not start: {log.read_text().strip()}")
        time.sleep(0.02)


class OpenSsh:
    """Lets this user in with `key`. Its files go in `folder`."""

    def __init__(self, folder: Path):
        self.user = getpass.getuser()
        self.key = new_key(folder / "key")
        self.host_key = new_key(folder / "host")
        self.authorized_keys = folder / "authorized_keys"
        self.authorized_keys.write_text((folder / "key.pub").read_text())
        self.port = free_port()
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
        await_port(self.port, self._process, folder / "log")

    def known_host(self, port=None):
        """The line that trusts this server, at its own port or a relay's."""
        return f"[127.0.0.1]:{port or self.port} {self.host_key.with_suffix('.pub').read_text()}"

    def close(self):
        self._process.terminate()
        self._process.wait()


class Samba:
    """Shares `shared` as `files`, with its own files in `folder`. File modes bind even root."""

    password = "tr0ut-stream"

    def __init__(self, folder: Path, shared: Path):
        self.user = getpass.getuser()
        self.port = free_port()
        places = ("private dir", "lock directory", "state directory", "cache directory")
        options = {
            **dict.fromkeys((*places, "pid directory"), folder),
            "ncalrpc dir": folder / "rpc",
            "log file": folder / "log",
            "passdb backend": f"smbpasswd:{folder}/passwords",
            "interfaces": "127.0.0.1",
            "bind interfaces only": "yes",
            "smb ports": self.port,
            "disable netbios": "yes",
            "disable spoolss": "yes",
            "load printers": "no",
            "host msdfs": "no",
        }
        lines = ["[global]", *(f"{key} = {value}" for key, value in options.items())]
        config = folder / "smb.conf"
        config.write_text("\n".join([*lines, "[files]", f"path = {shared}", "read only = no", ""]))
        from spnego._ntlm_raw.crypto import ntowfv1

        account = f"{self.user}:{os.getuid()}:{'X' * 32}:{ntowfv1(self.password).hex().upper()}"
        (folder / "passwords").write_text(f"{account}:[UX         ]:LCT-60000000:\n")
        command = [*unprivileged(), find("smbd"), "-F", "--no-process-group", "--debug-stdout"]
        with (folder / "out").open("w") as out:
            self._process = subprocess.Popen(
                [*command, "-s", config], stdin=subprocess.PIPE, stdout=out, start_new_session=True
            )
        await_port(self.port, self._process, folder / "out")

    def url(self, path="", port=None):
        return f"smb://{self.user}:{self.password}@127.0.0.1:{port or self.port}/files{path}"

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()


class Moto:
    """S3 as moto imitates it. s3fs has its own environment, as it needs an older dateutil."""

    def __init__(self, folder: Path):
        venv = cached_venv("s3", S3_PACKAGES)
        self.packages = next(venv.glob("lib/*/site-packages"))
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [venv / "bin/moto_server", "-H", "127.0.0.1", "-p", str(port)]
        with (folder / "log").open("w") as log:
            environment = os.environ | {"AWS_EC2_METADATA_DISABLED": "true"}
            self._process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        await_port(port, self._process, folder / "log")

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
