"""Press Ctrl-C for a command."""

import ctypes
import subprocess
import sys

PRESS_CTRL_C = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
assert kernel.AttachConsole(int(sys.argv[1]))
kernel.SetConsoleCtrlHandler(None, True)
assert kernel.GenerateConsoleCtrlEvent(0, 0)
"""


def own_console():
    """Options for Popen. The key reaches all on that hidden console, and no one else."""
    # A process inherits whether Ctrl-C is ignored.
    ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
    return {"creationflags": subprocess.CREATE_NO_WINDOW}


def press_ctrl_c(process):
    subprocess.run([sys.executable, "-c", PRESS_CTRL_C, str(process.pid)], check=True)
