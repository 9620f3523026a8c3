"""Run the real command line in a subprocess that cannot see the developer's own settings."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.programs import WINDOWS

Environment = Mapping[str, object]

TERMINAL_VARIABLES = ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE", "GITHUB_ACTIONS", "COLUMNS")


def is_personal(variable: str) -> bool:
    """Whether this variable would carry the developer's own set-up into esx."""
    return (
        variable.startswith(("ESX_", "XDG_"))
        or variable.lower().endswith("_proxy")
        or variable in ("SSH_AUTH_SOCK", "PYTHONDONTWRITEBYTECODE", *TERMINAL_VARIABLES)
    )


@dataclass(frozen=True)
class Result:
    args: list[str]
    returncode: int
    stdout: str
    stderr: str

    @property
    def json(self) -> Any:
        try:
            return json.loads(self.stdout)
        except ValueError:
            raise AssertionError(f"the output is not JSON: {self!r}") from None

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    def __repr__(self) -> str:
        return f"esx {' '.join(self.args)} exited {self.returncode}\n{self.output}"


class Esx:
    """`esx("crawl", folder)` runs to the end; `esx.start(...)` returns at once."""

    def __init__(self, home: Path, user_home: Path, cwd: Path):
        self.home = home
        self.user_home = user_home
        self.cwd = cwd
        self._started: list[subprocess.Popen[Any]] = []

    def __call__(
        self,
        *args: object,
        env: Environment | None = None,
        cwd: Path | str | None = None,
        input: str | None = None,
        timeout: float = 120,
    ) -> Result:
        stdin = subprocess.DEVNULL if input is None else subprocess.PIPE
        process = self.start(*args, env=env, cwd=cwd, stdin=stdin)
        stdout, stderr = process.communicate(input, timeout=timeout)
        return Result([str(arg) for arg in args], process.returncode, stdout, stderr)

    def start(
        self,
        *args: object,
        env: Environment | None = None,
        cwd: Path | str | None = None,
        **options: Any,
    ) -> subprocess.Popen[Any]:
        """The process leads a group of its own, with text pipes; `options` go to Popen."""
        defaults = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "encoding": "utf-8",
            "errors": "replace",
            "start_new_session": True,
            "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        }
        command = [sys.executable, "-m", "esx", *map(str, args)]
        process = subprocess.Popen(
            command, env=self.environment(env), cwd=cwd or self.cwd, **(defaults | options)
        )
        self._started.append(process)
        return process

    def environment(self, extra: Environment | None = None) -> dict[str, str]:
        """The variables that esx is run with. A value of None in `extra` unsets one."""
        inherited = {name: value for name, value in os.environ.items() if not is_personal(name)}
        # Wide, so that a message is not wrapped in the middle of what a test looks for.
        ours = {"ESX_HOME": self.home, "HOME": self.user_home, "COLUMNS": 200}
        ours |= {"USERPROFILE": self.user_home} if WINDOWS else {}
        merged = {**inherited, **ours, **(extra or {})}
        return {name: str(value) for name, value in merged.items() if value is not None}

    def close(self) -> None:
        for process in self._started:
            if process.poll() is None:
                if not WINDOWS:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                process.kill()
                process.wait()
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                with suppress(OSError):
                    pipe.close()
