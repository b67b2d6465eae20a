"""Times every feature. Name sections to run only those."""

import sys

from benchmarks import auditing, board, commands, counting, importing, logins, ranked, voting, wide
from tallyroom_kit.errors import TallyroomError

SECTIONS = {
    "voting": voting.shapes,
    "logins": logins.rates,
    "commands": commands.embedded,
    "commands-dynamodb": commands.dynamodb,
    "board": board.reading,
    "growth": counting.growth,
    "tally-dynamodb": counting.on_dynamodb,
    "import": importing.beside_databases,
    "ranked": ranked.counts,
    "audit": auditing.audits,
    "many-partitions": auditing.many_partitions,
    "long-ballots": wide.long_ballots,
    "national": counting.national,
}
_ONLY_BY_NAME = {"national"}  # It fills 40 GB.

if unknown := set(sys.argv[1:]) - SECTIONS.keys():
    sys.exit(f"there is no section {min(unknown)}: choose from {', '.join(SECTIONS)}")
for name in sys.argv[1:] or [name for name in SECTIONS if name not in _ONLY_BY_NAME]:
    print(f"\n{name}", flush=True)
    try:
        for what, figure in SECTIONS[name]():
            print(f"  {what:58}{figure}", flush=True)
    except TallyroomError as error:
        sys.exit(str(error))
