"""Settings that commands share."""

from argparse import Namespace

from ballotbox.location import Location
from tallyroom.cli.arguments import DEFAULT_STORE


def location(args: Namespace) -> Location:
    return Location(DEFAULT_STORE if args.store is None else args.store)
