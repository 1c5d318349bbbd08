"""Ctrl-C ends a command cleanly, whatever the library that it lands in makes of it."""

import subprocess
import sys

import pytest

from tests.operations.helpers import hear_ctrl_c

COMMAND = """
import signal
from okaeri.app.cli import app, main
from okaeri.interrupts import interruptible

def ctrl_c():
    signal.raise_signal(signal.SIGINT)

def turned_into_another_error():
    try:
        ctrl_c()
    except KeyboardInterrupt:
        raise ValueError("Task run is not set") from None

def lost_in_a_finaliser():
    type("Doomed", (), {"__del__": lambda _: ctrl_c()})()

@app.command()
def work(how: str):
    globals()[how]()
    with interruptible():
        print("the next step")

main()
"""


@pytest.mark.parametrize("how", ["turned_into_another_error", "lost_in_a_finaliser"])
def test_ctrl_c_ends_a_command_quietly_before_its_next_step(how):
    command = [sys.executable, "-Pc", COMMAND, "work", how]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=60, preexec_fn=hear_ctrl_c
    )
    assert (done.returncode, done.stderr) == (130, "")
    assert "the next step" not in done.stdout
