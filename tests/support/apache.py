"""Apache httpd on loopback, serving a folder with compression as distributions set it up."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from support.programs import Unavailable, find
from support.servers import free_port

_MODULES = Path("/usr/lib/apache2/modules")
_SETTINGS = """
ServerName localhost
Listen 127.0.0.1:{port}
PidFile httpd.pid
DefaultRuntimeDir .
ErrorLog error.log
CustomLog access.log "%>s %U"
DocumentRoot pages
User nobody
Group nogroup
TypesConfig /dev/null
AddType text/html .html
AddOutputFilterByType DEFLATE text/html
"""


@contextmanager
def apache() -> Iterator[tuple[str, Path]]:
    """Its URL, and a folder with `pages` to fill and `access.log`."""
    program, port = find("apache2"), free_port()
    modules = ("mpm_event", "authz_core", "mime", "filter", "deflate")
    loads = [f"LoadModule {name}_module {_MODULES}/mod_{name}.so" for name in modules]
    with TemporaryDirectory(prefix="esx-apache-") as name:
        root = Path(name)
        # Root's Apache serves as nobody.
        root.chmod(0o755)
        (root / "pages").mkdir()
        (root / "httpd.conf").write_text("\n".join(loads) + _SETTINGS.format(port=port), "utf-8")
        command = [program, "-d", name, "-f", "httpd.conf", "-D", "FOREGROUND"]
        # When it stops, Apache signals its whole process group.
        with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as server:
            try:
                while not _is_listening(port):
                    if server.poll() is not None:
                        raise Unavailable(f"Apache did not start: {server.communicate()[1]!r}")
                    time.sleep(0.02)
                yield f"http://127.0.0.1:{port}", root
            finally:
                server.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
