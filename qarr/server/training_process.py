"""`python -m qarr`, which exits when its standard input closes, and so when the server dies by any signal."""

import os
import runpy
import signal
from threading import Thread


def _exit_at_end_of_input() -> None:
    os.read(0, 1)
    if os.name == "posix":
        os.killpg(os.getpid(), signal.SIGKILL)  # The server makes this process a group leader.
    os._exit(1)


if __name__ == "__main__":
    Thread(target=_exit_at_end_of_input, daemon=True).start()

    runpy.run_module("qarr", run_name="__main__")
