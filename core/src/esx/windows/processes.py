"""What stands in for a process group: a job object."""

import ctypes
import struct
import sys

assert sys.platform == "win32"

from ctypes.wintypes import BOOL, DWORD, HANDLE, INT, LPVOID  # noqa: E402

from esx.windows.calls import close_handle, declare  # noqa: E402

# JOBOBJECT_EXTENDED_LIMIT_INFORMATION, in which only the flags are set.
_EXTENDED_LIMITS = 9
_LIMITS_BYTES = 144 if ctypes.sizeof(HANDLE) == 8 else 112
_KILL_ON_CLOSE, _NO_CRASH_DIALOG = 0x2000, 0x400
_SET_QUOTA_AND_TERMINATE = 0x101

_create_job = declare("CreateJobObjectW", HANDLE, LPVOID, LPVOID)
_set_limits = declare("SetInformationJobObject", BOOL, HANDLE, INT, LPVOID, DWORD)
_open_process = declare("OpenProcess", HANDLE, DWORD, BOOL, DWORD)
_assign = declare("AssignProcessToJobObject", BOOL, HANDLE, HANDLE)


class ProcessTree:
    """A process and all that it starts from now on. They end on `close`, or with this process."""

    def __init__(self, pid: int) -> None:
        self._job = _create_job(None, None)
        try:
            flags = struct.pack("<16xI", _KILL_ON_CLOSE | _NO_CRASH_DIALOG)
            limits = flags.ljust(_LIMITS_BYTES, b"\0")
            _set_limits(self._job, _EXTENDED_LIMITS, limits, len(limits))
            process = _open_process(_SET_QUOTA_AND_TERMINATE, False, pid)
            try:
                _assign(self._job, process)
            finally:
                close_handle(process)
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        close_handle(self._job)
