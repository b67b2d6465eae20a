"""A port that has been picked is not lost to another program before it is listened on."""

import socket
import subprocess

import pytest

from loadtest.rig import TALLYROOM, emulator_settings, free_port, outside_settings, running
from tallyroom.server.listening import bound_socket


def assert_held(port):
    with socket.socket() as other, pytest.raises(OSError, match="already in use"):
        other.bind(("127.0.0.1", port))


def test_a_free_port_is_kept_for_the_server_that_asks_for_it():
    assert_held(port := free_port())
    socket.create_server(("127.0.0.1", port)).close()


def test_serve_holds_its_port_while_it_waits_for_the_store():
    with socket.create_server(("127.0.0.1", 0)) as silent, bound_socket("127.0.0.1", 0, False) as picked:
        silent.settimeout(60)
        port = picked.getsockname()[1]
        env = outside_settings() | emulator_settings(f"http://127.0.0.1:{silent.getsockname()[1]}")
        command = [*TALLYROOM, "serve", "--port", str(port), "--store", "dynamodb://votes"]
        with running(command, env=env, stderr=subprocess.DEVNULL), silent.accept()[0]:
            picked.close()
            assert_held(port)
