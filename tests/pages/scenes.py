"""Made-up elections behind real gateways, and checks that both pages share."""

import contextlib
import itertools
import json
from typing import NamedTuple

import msgspec

from ballotbox.api.messages import ElectionInfo
from ballotbox.election.places import Place
from ballotbox.secret import Keyring
from ingest.credentials.signing import encoded_home, issue_tokens
from loadtest.rig import Rig, Server, scratch_rig
from tests.helpers import call, cast, election, eventually, read_csv, votes, write_csv

_HOME = Place("NY", "Añejo", "10001")
_VOTER_NUMBERS = itertools.count()
INSECURE_HOST = "ballot.test"  # Loopback under a name that browsers do not trust as they do 127.0.0.1.
HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"
LONG = (
    "Maximiliana Wolfeschlegelsteinhausenbergerdorffwelchevoralternwarengewissenhaft of Longname-Placeholder"
)
ELECTORS = "[electors]\nNY = 28\nTX = 40\nOH = 17\nPA = 19\nVT = 3\nWY = 3\nCA = 54"
NATION = election('results = "live"', ELECTORS)


def nation_votes():
    """NY is clear, TX narrow and OH tied. VT is small and takes in WY. CA has no votes."""
    return [
        *votes(60, "alice"),
        *votes(20, "bob"),
        *votes(15, "bob", city="Cañon Falls"),
        *[vote for n in range(130) for vote in votes(10, "alice", city=f"Town {n}")],
        *[vote for n in range(2000) for vote in votes(1, "carol" if n % 2 else "alice", city=f"Hamlet {n}")],
        *votes(51, "bob", "TX", "Austin"),
        *votes(49, "alice", "TX", "Austin"),
        *votes(20, "alice", "OH", "Akron"),
        *votes(20, "bob", "OH", "Akron"),
        *votes(30, "bob", "PA", "Erie"),
        *votes(2, "alice", "VT", "Barre"),
        *votes(12, "carol", "WY", "Cody"),
        *votes(25, "carol", "GU", "Dededo"),
        *votes(14, "bob", "AE", "APO"),
    ]


def field(names, name="Test election"):
    """A live election whose candidates have the ids c0, c1 and so on."""
    tables = [
        f'[[candidates]]\nid = "c{n}"\nname = {json.dumps(person)}\nparty = {json.dumps(f"{person} Party")}'
        for n, person in enumerate(names)
    ]
    return "\n".join([f"name = {json.dumps(name)}", 'results = "live"', *tables])


CROWD = field([HOSTILE, LONG, "مثال تجريبي", *[f"Person {n}" for n in range(3, 25)]], f"{HOSTILE} {LONG}")


def crowd_votes():
    """Person 24 leads. Person 3, who is last, leads in Vermont."""
    counts = {0: 80, 1: 90, 2: 70, 24: 100} | {n: 11 + n for n in range(4, 24)}
    return [
        *[vote for n, count in counts.items() for vote in votes(count, f"c{n}", city=HOSTILE)],
        *votes(12, "c1", city=LONG),
        *votes(10, "c3", "VT", "Barre"),
        *votes(10, "c1", "TX", "Austin"),
        *votes(30, "c24", "OH", "Akron"),
    ]


class Scene(NamedTuple):
    rig: Rig
    server: Server

    @property
    def url(self):
        return self.server.url

    def link(self, place=_HOME, districts=()):
        """For a new voter. It is signed here, which saves starting `tokens`."""
        info = msgspec.json.decode(call(self.url, "/v1/election").body, type=ElectionInfo)
        keyring = Keyring(bytes.fromhex((self.rig.folder / "store.secret").read_text()), info.id)
        receipts = keyring.receipts([f"signed-{next(_VOTER_NUMBERS)}"])
        numbers = info.definition().layout.voter_districts(place.region, districts)
        [token] = issue_tokens(keyring, receipts, [encoded_home(place, numbers)], editions=[0])
        return f"{self.url}/vote#{token}"

    def links(self, count):
        """As `tokens` prints them."""
        roll = [{"voter_id": f"v-{n}", "state": "NY", "city": "Añejo", "zip": "10001"} for n in range(count)]
        printed = self.rig.run(
            "tokens", write_csv(self.rig.folder / "roll.csv", roll), "--base-url", self.url
        )
        return [next(cell for cell in row.values() if "/vote#" in cell) for row in read_csv(printed)]

    def cast(self, key, ballots):
        cast(self.url, key, ballots)

    def wait_for(self, **wanted):
        eventually(lambda: wanted.items() <= call(self.url, "/v1/results").json.items())


@contextlib.contextmanager
def staged(election_file, ballots=(), rehearsal=False):
    with scratch_rig("embedded") as rig:
        rig.init(election_file, rehearsal)
        key = ballots and rig.key()
        with rig.serve() as server:
            scene = Scene(rig, server)
            if ballots:
                scene.cast(key, ballots)
            scene.wait_for(total=len(ballots))
            yield scene


def sideways_scroll(page, width=320):
    """By how many pixels the page is wider than a small phone."""
    page.set_viewport_size({"width": width, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


# Words that are split over lines, and text that passes the edge of the screen.
_MANGLED_WORDS = """() => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
    while (texts.nextNode()) {
        for (const word of texts.currentNode.data.matchAll(/[\\p{L}\\d,]+/gu)) {
            const range = new Range();
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            const boxes = [...range.getClientRects()];
            const strays = (box) => box.top > boxes[0].top + 2 || box.right > innerWidth;
            if (boxes.some(strays)) found.push(word[0]);
        }
    }
    return found;
}"""


def mangled_words(page):
    return page.evaluate(_MANGLED_WORDS)


def tile(page, code):
    return page.locator(f'.tile[data-key="{code}"]')


def nudge(page, locator):
    """Cuts the page's pauses short, as a returning network does, until `locator` shows."""

    def shown():
        page.evaluate("dispatchEvent(new Event('online'))")
        return locator.is_visible()

    eventually(shown)


def hurry(page, locator, step_ms=5000):
    """Runs the page's installed clock forward until `locator` shows."""

    def shown():
        page.clock.fast_forward(step_ms)
        return locator.is_visible()

    eventually(shown)
