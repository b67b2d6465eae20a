"""The command line's grammar. It imports little, so that --help is quick."""

import argparse
import codecs
import io
import math
import os
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from tallyroom_kit.text import printable

N = TypeVar("N", int, float)
DEFAULT_STORE = "tallyroom-store"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see {self.prog} --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"tallyroom {version('tallyroom')}")
        parser.exit()


def _between(kind: type[N], low: float, high: float = math.inf) -> Callable[[str], N]:
    def parse(text: str) -> N:
        try:
            if low <= (number := kind(text)) <= high and number < math.inf:
                return number
        except ValueError:
            pass
        limits = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise argparse.ArgumentTypeError(f"{text!r} is not a {'whole ' * (kind is int)}number {limits}")

    return parse


def _encoding(text: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a text encoding: try cp1252 or utf-16") from None
    return "utf-8-sig" if codecs.lookup(text).name == "utf-8" else text


def _command(commands: Any, name: str, function: str, summary: str, store: bool = True) -> _Parser:
    command: _Parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    command.set_defaults(command=function)
    if store:
        _add_store(command, argparse.SUPPRESS)
    return command


def _add_store(command: _Parser, default: str | None) -> None:
    summary = f"a directory or dynamodb://TABLE (default: $TALLYROOM_STORE, or ./{DEFAULT_STORE})"
    command.add_argument("--store", default=default, help=summary)


def _add_encoding(command: _Parser) -> None:
    command.add_argument("--encoding", type=_encoding, default="utf-8", help="of the input (default: utf-8)")


def _field_and_header(text: str) -> tuple[str, str]:
    field, _, header = map(str.strip, text.partition("="))
    if not (field and header):
        raise argparse.ArgumentTypeError(f"{text!r} is not FIELD=HEADER, as in city=RESIDENTIAL_CITY")
    return field, header


def _add_table_options(command: _Parser) -> None:
    command.add_argument(
        "--column",
        type=_field_and_header,
        action="append",
        default=[],
        metavar="FIELD=HEADER",
        help="read a field from the column with this header; may be repeated",
    )
    command.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="HEADER",
        help="accept a column that would stop the file, and do not read it; may be repeated",
    )
    _add_encoding(command)


def _add_out(command: _Parser) -> None:
    command.add_argument("--out", metavar="FILE", help="write here, not to standard output")


def _add_place(command: _Parser) -> None:
    command.add_argument("--state", help="only this state, by postal code or name")
    command.add_argument("--city", help="only this city; needs --state if several states have one")
    command.add_argument("--zips", metavar="FIRST-LAST", help="only these ZIPs, within the state or city")


def _add_gateway(command: _Parser) -> None:
    command.add_argument("--url", help="send the votes to the gateway at this address")
    command.add_argument(
        "--key", default=os.environ.get("TALLYROOM_KEY"), help="its station key (default: $TALLYROOM_KEY)"
    )


def _add_engine(command: _Parser) -> None:
    command.add_argument(
        "--engine", choices=["embedded", "dynamodb"], help="use a scratch store; dynamodb starts an emulator"
    )


def parser() -> _Parser:
    root = _Parser(
        prog="tallyroom",
        description="Takes votes over HTTP and counts each one exactly once.",
        allow_abbrev=False,
    )
    root.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    _add_store(root, os.environ.get("TALLYROOM_STORE") or None)
    commands = root.add_subparsers(required=True, metavar="COMMAND")
    for add in (_preparing, _planning, _running, _counting, _rehearsing):
        add(commands)
    return root


def _preparing(commands: Any) -> None:
    init = _command(commands, "init", "election.init", "Create the store for an election.")
    init.add_argument("file", metavar="ELECTION.toml")
    init.add_argument("--rehearsal", action="store_true", help="label every result, and allow made-up votes")
    _add_encoding(init)

    actions = _command(commands, "key", "", "Create, list or revoke station keys.").add_subparsers(
        required=True, metavar="ACTION"
    )
    create = _command(actions, "create", "keys.create", "Print a new station key. It is shown only once.")
    create.add_argument("name", metavar="NAME")
    create.add_argument("--states", metavar="NY,NJ", help="accept votes only for these states")
    _command(actions, "list", "keys.show", "List the station keys.")
    _command(actions, "revoke", "keys.revoke", "Stop a key on every gateway.").add_argument(
        "name", metavar="NAME"
    )

    tokens = _command(
        commands, "tokens", "files.tokens", "Give each voter on a roll a token and a voting link."
    )
    tokens.add_argument("file", metavar="ROLL.csv", help="voter_id,state,city,zip; - for standard input")
    tokens.add_argument("--base-url", metavar="URL", help="the gateway's public address, for voting links")
    tokens.add_argument("--not-voted", action="store_true", help="only voters who have not voted yet")
    _add_out(tokens)
    _add_table_options(tokens)


def _planning(commands: Any) -> None:
    plan = _command(
        commands, "plan", "plan.show", "Size DynamoDB, the fleet and the bill for an election.", store=False
    )
    plan.add_argument(
        "--peak", type=_between(int, 1, 10**7), required=True, help="new votes a second, at most"
    )
    plan.add_argument("--votes", type=_between(int, 1, 10**10), required=True, help="in the whole election")
    for flag, kind, default, summary in (
        ("--repeats", _between(float, 0, 0.9), 0.0, "share of what is sent whose voter has already voted"),
        ("--batched", _between(float, 0, 1), 0.0, "share of votes that arrive in batches, not one by one"),
        ("--candidates", _between(int, 1, 1000), 2, "who share the votes evenly"),
        ("--cities", _between(int, 1, 10**6), 28_000, "that votes come from"),
        ("--hours", _between(float, 0.01, 10_000), 13.0, "that the polls are open"),
        ("--write-price", _between(float, 0, 1000), 0.625, "dollars for a million write units"),
        ("--read-price", _between(float, 0, 1000), 0.125, "dollars for a million read units"),
    ):
        plan.add_argument(flag, type=kind, default=default, help=f"{summary} (default: {default:g})")
    plan.add_argument("--format", choices=["table", "json"], default="table")


def _running(commands: Any) -> None:
    serve = _command(commands, "serve", "running.serve", "Run the gateway, the fold and the results board.")
    serve.add_argument("--host", default="127.0.0.1", help="(default: 127.0.0.1)")
    serve.add_argument(
        "--port", type=_between(int, 0, 65535), default=8080, help="(default: 8080; 0 picks one)"
    )
    serve.add_argument(
        "--workers", type=_between(int, 1, 256), default=1, help="gateway processes (default: 1)"
    )
    serve.add_argument("--no-fold", action="store_true", help="leave folding to other processes")
    serve.add_argument(
        "--metrics-port",
        type=_between(int, 1, 65535),
        metavar="PORT",
        help="serve /metrics only here; worker N on PORT+N",
    )

    fold = _command(
        commands, "fold", "running.fold", "Fold votes into counters and the board, until stopped."
    )
    modes = fold.add_mutually_exclusive_group()
    modes.add_argument("--once", action="store_true", help="catch up, then exit")
    modes.add_argument(
        "--rebuild", action="store_true", help="rewrite wrong counters from the journal, then exit"
    )

    ballots = _command(commands, "import", "files.import_ballots", "Count a file of ballots.")
    ballots.add_argument(
        "file", metavar="VOTES.csv", help="voter_id,candidate,state,city,zip; may be gzip, .xlsx or -"
    )
    ballots.add_argument(
        "--roll", metavar="ROLL.csv", help="take places from this roll, and reject ids that are not on it"
    )
    ballots.add_argument(
        "--rejects", metavar="FILE", help="for rows that did not count (default: ./VOTES.not-counted.csv)"
    )
    ballots.add_argument("--dry-run", action="store_true", help="check the file, and store nothing")
    _add_gateway(ballots)
    _add_table_options(ballots)

    status = _command(
        commands, "status", "election.status", "Show the phase, the turnout and the log of acts."
    )
    status.add_argument("--format", choices=["table", "json"], default="table")
    extend = _command(commands, "extend", "election.extend", "Move the closing time later.")
    extend.add_argument("until", metavar="TIME", help="with its offset, as in 2028-11-07T21:00:00-05:00")
    close = _command(
        commands, "close", "election.close", "Stop all voting for good, and make the results final."
    )
    close.add_argument("--yes", "-y", action="store_true", help="do not ask first")
    _command(commands, "release", "election.release", "Publish the final results on every route.")
    backup = _command(
        commands, "backup", "running.backup", "Copy an embedded store, also while it takes votes."
    )
    backup.add_argument("directory", metavar="DIRECTORY", help="new or empty")
    recover = _command(
        commands, "recover", "recover.recover", "Mend a damaged store, or a restored DynamoDB table."
    )
    recover.add_argument("--yes", "-y", action="store_true", help="do not ask first")


def _counting(commands: Any) -> None:
    tally = _command(commands, "tally", "results.show_tally", "Count the votes.")
    tally.add_argument("--by", choices=["state", "city"], help="also list each place")
    _add_place(tally)
    tally.add_argument("--format", choices=["table", "json", "csv", "nist"], default="table")
    tally.add_argument("--election", metavar="FILE", help="for nist: take [report] from this election file")

    votes = _command(
        commands, "votes", "results.show_votes", "List a candidate's votes in a city or ZIP range."
    )
    votes.add_argument("--candidate", required=True, help="id or name")
    _add_place(votes)

    voter = _command(commands, "voter", "results.show_voter", "Show whether and where one voter voted.")
    voter.add_argument("voter_id", metavar="ID")
    voter.add_argument("--reveal", action="store_true", help="also show the choice; this is logged")
    voter.add_argument("--format", choices=["table", "json"], default="table")

    _command(commands, "audit", "results.run_audit", "Recount every vote, and check that everything agrees.")
    _add_out(_command(commands, "export", "results.export", "Write one anonymous row for each vote."))


def _rehearsing(commands: Any) -> None:
    replay = _command(
        commands, "replay", "rehearsals.replay", "Send published results as single votes, and compare."
    )
    replay.add_argument("file", metavar="RESULTS.csv", help="state,city,candidate,votes; city is optional")
    replay.add_argument(
        "--scale", type=_between(float, 1e-9, 1), default=1.0, help="send this part, such as 0.001"
    )
    replay.add_argument(
        "--write-election", metavar="FILE", help="only write an election file for these results"
    )
    loadtest = _command(
        commands, "loadtest", "rehearsals.loadtest", "Load a gateway with locust, and check the count."
    )
    loadtest.add_argument("--seconds", type=_between(int, 1, 86_400), default=20, help="(default: 20)")
    loadtest.add_argument("--users", type=_between(int, 1, 100_000), default=50, help="(default: 50)")
    loadtest.add_argument("--processes", type=_between(int, 1, 256), default=1, help="of locust (default: 1)")
    loadtest.add_argument("--scenario", choices=["mixed", "single", "batch", "readers"], default="mixed")
    for command in (replay, loadtest):
        _add_gateway(command)
        _add_engine(command)
    _add_table_options(replay)
    _add_engine(
        _command(commands, "demo", "demo.demo", "Play a made-up election on a scratch store.", store=False)
    )
