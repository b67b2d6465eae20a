"""Which commands there are.

The modules are read, not imported. Together they import a web server and an AWS client, which would make
`--help` and every small command several times slower to start.
"""

import ast
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

F = TypeVar("F")
Section = Literal["Preparing", "Running", "Counting", "Rehearsing"]


class Entry(NamedTuple):
    name: str
    section: Section
    function: str  # As `module:function`.
    summary: str


def command(name: str, section: Section) -> Callable[[F], F]:
    """Marks a function for `find_commands`, so both arguments must be literals. A name may be `key list`."""
    return lambda function: function


def find_commands() -> Iterator[Entry]:
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        for node in ast.parse(path.read_bytes()).body:
            match node:
                case ast.AsyncFunctionDef(decorator_list=[ast.Call(func=ast.Name("command"), args=mark)]):
                    name, section = map(ast.literal_eval, mark)
                    summary = (ast.get_docstring(node) or "").partition("\n")[0]
                    yield Entry(name, section, f"{__package__}.{path.stem}:{node.name}", summary)
