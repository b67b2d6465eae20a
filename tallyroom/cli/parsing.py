"""From the words of a command line to a call of one command."""

import sys
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any, NoReturn, get_args

from cyclopts import App, CycloptsError, Group, Parameter

from tallyroom.cli.catalogue import Section, find_commands
from tallyroom_kit.text import printable


def parse(words: Sequence[str]) -> Callable[[], Coroutine[Any, Any, int | None]]:
    """Exits with 0 after help or the version, and with 2 after a mistake."""
    root = _application()
    names, store_words, rest = _split(root, list(words))
    try:
        function, bound, _ = root.parse_args([*names, *rest], print_error=False, exit_on_error=False)
        if store_words and "store_setting" in bound.signature.parameters:
            function, bound, _ = root.parse_args(
                [*names, *store_words, *rest], print_error=False, exit_on_error=False
            )
    except CycloptsError as error:
        _refuse(names, str(error))
    call = partial(function, *bound.args, **bound.kwargs)
    if function.__module__.startswith(__package__):
        return call
    if not rest:
        _refuse(names, "a COMMAND is required")
    call()  # One of cyclopts' own, which print help and the version.
    sys.exit(0)


def _application() -> App:
    root = App(
        "tallyroom",
        help="Takes votes over HTTP and counts each one exactly once.",
        version=_version,
        help_format="plaintext",
        default_parameter=Parameter(negative=(), allow_repeating=True, json_list=False),
    )
    sections = {name: Group(name, sort_key=n) for n, name in enumerate(get_args(Section))}
    root.command(App("key", help="Create, list or revoke station keys.", group=sections["Preparing"]))
    for entry in find_commands():
        family, _, name = entry.name.rpartition(" ")
        if family and family not in root:
            root.command(App(family, group=sections[entry.section]))
        parent = root[family] if family else root
        parent.command(entry.function, name, help=entry.summary, group=sections[entry.section])
    return root


def _version() -> str:
    from importlib.metadata import version

    return f"tallyroom {version('tallyroom')}"


def _split(app: App, words: list[str]) -> tuple[list[str], list[str], list[str]]:
    """The command's names, any `--store` that comes before or between them, and the words after them."""
    names, store_words = list[str](), list[str]()
    while words and not app.default_command:
        if words[0].startswith("--store="):
            store_words.append(words.pop(0))
        elif words[0] == "--store" and len(words) > 1:
            store_words += [words.pop(0), words.pop(0)]
        elif words[0] in app and not words[0].startswith("-"):
            app = app[words[0]]
            names.append(words.pop(0))
        else:
            break
    return names, store_words, words


def _refuse(names: list[str], message: str) -> NoReturn:
    program = " ".join(["tallyroom", *names])
    print(f"{program}: {printable(message.removesuffix('.'))} (see {program} --help)", file=sys.stderr)
    sys.exit(2)
