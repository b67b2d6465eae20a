"""Options that commands share, and the checks of their values."""

import codecs
import io
import os
from collections.abc import Sequence
from typing import Annotated, Literal

from cyclopts import Parameter, Token

from ballotbox.location import Location

_DEFAULT_STORE = "tallyroom-store"
UTF_8 = "utf-8-sig"  # Also reads a file that begins with a byte-order mark.


def between(low: float, high: float) -> Parameter:
    """For an `int` or a `float`. Left to itself, cyclopts would round 1.5 to a whole number."""

    def convert(kind: type[float], tokens: Sequence[Token]) -> float:
        try:
            if low <= (number := kind(tokens[-1].value)) <= high:
                return number
        except ValueError:
            pass
        raise ValueError(
            f"{tokens[-1].value!r} is not a {'whole ' * (kind is int)}number from {low:g} to {high:g}"
        )

    return Parameter(converter=convert, metavar="N")


def _encoding(_: object, tokens: Sequence[Token]) -> str:
    name = tokens[-1].value
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError(f"{name!r} is not a text encoding: try cp1252 or utf-16") from None
    return UTF_8 if codecs.lookup(name).name == "utf-8" else name


def _fields_and_headers(_: object, tokens: Sequence[Token]) -> list[tuple[str, str]]:
    pairs = []
    for token in tokens:
        field, _, header = map(str.strip, token.value.partition("="))
        if not (field and header):
            raise ValueError(f"{token.value!r} is not FIELD=HEADER, as in city=RESIDENTIAL_CITY")
        pairs.append((field, header))
    return pairs


StoreSetting = Annotated[
    str | None,
    Parameter(
        name="--store",
        metavar="STORE",
        help=f"A directory or dynamodb://TABLE[/NAME]. By default $TALLYROOM_STORE, or ./{_DEFAULT_STORE}.",
    ),
]
Encoding = Annotated[
    str,
    Parameter(
        converter=_encoding, metavar="NAME", show_default=False, help="Of the input, if it is not UTF-8."
    ),
]
NamedColumns = Annotated[
    Sequence[tuple[str, str]],
    Parameter(
        converter=_fields_and_headers,
        n_tokens=1,
        accepts_keys=False,
        metavar="FIELD=HEADER",
        show_default=False,
        help="Read a field from the column with this header. May be repeated.",
    ),
]
IgnoredColumns = Annotated[
    Sequence[str],
    Parameter(
        metavar="HEADER",
        show_default=False,
        help="Accept a column that would stop the file, and do not read it. May be repeated.",
    ),
]
OutputFile = Annotated[str | None, Parameter(metavar="FILE", help="Write here, not to standard output.")]
FileName = Annotated[str | None, Parameter(metavar="FILE")]
TableOrJson = Annotated[
    Literal["table", "json"], Parameter(name="--format", help="For people or for programs.")
]
Yes = Annotated[bool, Parameter(alias="-y", help="Do not ask first.")]
GatewayUrl = Annotated[
    str | None, Parameter(metavar="URL", help="Send the votes to the gateway at this address.")
]
StationKey = Annotated[
    str | None, Parameter(env_var="TALLYROOM_KEY", metavar="KEY", help="The station key for --url.")
]
Engine = Annotated[
    Literal["embedded", "dynamodb"] | None,
    Parameter(help="Use a scratch store. dynamodb starts an emulator."),
]


def named_store(setting: str | None) -> str | None:
    """The store that the user has named, by option or by variable."""
    return (os.environ.get("TALLYROOM_STORE") or None) if setting is None else setting


def location(setting: str | None) -> Location:
    named = named_store(setting)
    return Location(_DEFAULT_STORE if named is None else named)
