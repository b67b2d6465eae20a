"""emulator: a local DynamoDB for one's own experiments."""

import contextlib
import secrets
import shlex
import sys
from typing import Annotated

from ballotbox.secret import VARIABLE
from loadtest.rig import emulator_process, emulator_settings, free_port
from tallyroom.cli.catalogue import command
from tallyroom.cli.options import between
from tallyroom.cli.rehearsals import clean_up_on_signals
from tallyroom.server.listening import bound_socket
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.terminal import say

# Left in a shell, these would outrank or spoil the emulator's settings.
_RIVAL_SETTINGS = (
    "AWS_PROFILE AWS_DEFAULT_PROFILE AWS_REGION AWS_SESSION_TOKEN AWS_ENDPOINT_URL_DYNAMODB "
    "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"
)


@command("emulator", "Rehearsing")
async def emulator(*, port: Annotated[int, between(0, 65535)] = 0) -> None:
    """Run a local DynamoDB until stopped, and print its settings.

    Args:
        port: On 127.0.0.1. 0 picks a free one.
    """
    clean_up_on_signals()
    # Otherwise whatever listens there already would be taken for the emulator.
    bound_socket("127.0.0.1", port := port or free_port(), shared=False).close()
    with emulator_process(port) as (endpoint, process), contextlib.suppress(KeyboardInterrupt):
        settings = emulator_settings(endpoint)
        settings |= {"TALLYROOM_STORE": "dynamodb://votes", VARIABLE: secrets.token_hex(32)}
        say(
            f"# A DynamoDB emulator is at {endpoint}",
            "# Paste these lines into another shell:",
            f"unset {_RIVAL_SETTINGS}",
            *(f"export {name}={shlex.quote(value)}" for name, value in settings.items()),
            "# Ctrl-C stops it, and its tables are then gone.",
        )
        sys.stdout.flush()
        raise TallyroomError(f"the emulator ended by itself, with status {process.wait()}")
