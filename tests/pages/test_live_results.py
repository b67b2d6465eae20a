"""The results page while the count, the phase and the connection change."""

import json
import re
import signal
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from loadtest.rig import scratch_rig
from tests.helpers import LIVE, call, cast, election, eventually, import_votes, votes
from tests.pages.accessibility import violations
from tests.pages.scenes import ELECTORS, NATION, field, hurry, nudge, sideways_scroll, staged, tile
from tests.pages.windows import own_window

# Stands in for the stream, so that a test decides what arrives and when.
SCRIPTED_STREAM = """
const realFetch = fetch;
window.streamsOpened = 0;
window.fetch = async (path, options) => {
  if (!path.endsWith("/stream")) return realFetch(path, options);
  streamsOpened++;
  const start = (stream) => {
    window.send = (bytes) => stream.enqueue(Uint8Array.from(bytes));
    options.signal.addEventListener("abort", () => stream.error(options.signal.reason));
  };
  return new Response(new ReadableStream({ start }));
};
"""


@pytest.fixture(scope="module")
def steady():
    with staged(LIVE, votes(20)) as scene:
        yield scene


def test_from_no_votes_to_a_final_result(page):
    with staged(NATION) as scene:
        page.goto(scene.url)
        headline, key = page.locator("#headline"), scene.rig.key()
        expect(headline).to_have_text("No votes counted yet")
        expect(page.locator(".tile.empty")).to_have_count(51)
        expect(page.locator(".runner")).to_have_count(0)
        assert not re.search("NaN|null|undefined|%", page.locator("body").inner_text())
        assert violations(page) == []
        assert sideways_scroll(page) == 0

        scene.cast(key, votes(20, "bob", "TX"))
        expect(headline).to_have_text("Bob Sample leads in electors, short of a majority")
        scene.cast(key, [*votes(30, "alice", "CA"), *votes(30, "alice", "NY"), *votes(30, "alice", "PA")])
        expect(headline).to_have_text("Alice Example leads for a majority of electors")
        expect(page.locator("#status")).to_have_text("Provisional")
        scene.rig.run("close")
        expect(headline).to_have_text("Alice Example wins a majority of electors")
        expect(page.locator("#status")).to_have_text("Final")


def test_updates_keep_focus_sorting_and_search(page):
    with staged(LIVE, votes(20, city="Troy")) as scene:
        page.goto(scene.url)
        key, search = scene.rig.key(), page.get_by_label("Find a city")
        search.fill("tro")
        scene.cast(
            key, [*votes(15, "bob", city="Troupsburg"), *votes(10, city="Rye"), *votes(12, state="OH")]
        )
        expect(page.locator("#cities tbody th")).to_have_text(["Troy", "Troupsburg"])
        expect(page.locator("#map")).to_be_visible()
        expect(search).to_be_focused()
        expect(search).to_have_value("tro")

        states = page.locator("#states")
        states.get_by_role("button", name="Votes").click()
        states.get_by_role("button", name="Ohio").focus()
        scene.cast(key, votes(99, "bob", "OH"))
        expect(states.locator("tbody th")).to_have_text(["Ohio", "New York"])
        expect(states.get_by_role("button", name="Ohio")).to_be_focused()
        expect(tile(page, "OH")).to_have_accessible_name(re.compile("Bob Sample ahead"))


def test_embargo_shows_only_phase_and_turnout_until_release(page):
    ballots = [*votes(37, "bob"), *votes(11, "alice"), *votes(23, "carol", "TX")]
    with staged(election("", ELECTORS), ballots) as scene:

        def assert_withheld():
            assert not re.search(
                r"(?i)alice|bob|carol\b|harbour|paint-|\d%| pts", page.locator("body").inner_html()
            )

        page.goto(f"{scene.url}/#NY")
        expect(page.locator("#headline")).to_have_text("71 votes counted")
        expect(page.locator("#states tbody td")).to_have_text(["48", "23"])
        expect(tile(page, "NY")).to_have_accessible_name("New York: 48 votes, NY")
        expect(page.locator("#state-summary")).to_contain_text("withheld until they are released")
        assert_withheld()
        assert violations(page) == []
        scene.rig.run("close")
        expect(page.locator("#phase")).to_have_text("Polls closed")
        expect(page.locator("#status")).to_have_text("Final")
        assert_withheld()
        scene.rig.run("release")
        expect(page.locator("#standings .votes")).to_have_text(["37", "23", "11"])
        expect(page.locator("#cities tbody th")).to_have_text(["New York"])
        assert violations(page) == []


def test_says_when_the_server_is_gone_and_recovers(page):
    with scratch_rig("embedded") as rig:
        rig.init(LIVE)
        with rig.serve() as server:
            page.goto(server.url)
            expect(page.locator("#connection")).to_have_text("Live")
        expect(page.get_by_role("alert")).to_contain_text("Connection lost")
        expect(page.locator("#headline")).to_have_text("No votes counted yet")
        with rig.serve("--port", str(urlsplit(server.url).port)):
            import_votes(rig, votes(12))
            expect(page.locator("#headline")).to_have_text("Alice Example leads")
            expect(page.locator("#connection")).to_have_text("Live")
            expect(page.locator("#trouble")).to_be_empty()


def test_another_store_behind_the_same_address_replaces_every_figure(page):
    def expect_figures(total, towns):
        nudge(page, page.locator("#state-summary").get_by_text(f"{total} votes counted"))
        expect(page.locator("#cities tbody th")).to_have_text(towns)

    with scratch_rig("embedded") as rehearsal, scratch_rig("embedded") as real:
        rehearsal.init(LIVE)
        import_votes(rehearsal, votes(30, city="Mock"))
        real.init(field(["Ann", "Ben"]), rehearsal=False)
        import_votes(real, votes(12, "Ann", city="Troy"))
        real.run("backup", "copy")
        import_votes(real, votes(18, "Ben", city="Rye"))
        with rehearsal.serve() as server:
            page.goto(f"{server.url}/#NY")
            expect_figures(30, ["Mock"])
        port = str(urlsplit(server.url).port)
        with real.serve("--port", port):
            expect_figures(30, ["Rye", "Troy"])
            expect(page.locator("#rehearsal")).to_be_hidden()
        secret = (real.folder / "store.secret").read_text().strip()
        backup = real.env | {"TALLYROOM_STORE": "copy", "TALLYROOM_SECRET": secret}
        with real.serve("--port", port, env=backup):
            expect_figures(12, ["Troy"])
            expect(page.locator("#headline")).to_have_text("Ann leads")


def test_says_that_the_count_is_behind_while_nothing_folds(page):
    with scratch_rig("embedded") as rig:
        rig.init(LIVE)
        with rig.serve("--no-fold") as server:
            page.goto(server.url)
            cast(server.url, rig.key(), votes(12))
            expect(page.get_by_role("alert")).to_contain_text("The count is behind")
            expect(page.locator("#connection")).to_have_text("Delayed")
            rig.run("fold", "--once")
            expect(page.locator("#connection")).to_have_text("Live")
            expect(page.locator("#trouble")).to_be_empty()


@own_window()
def test_notices_a_connection_that_falls_silent(page, steady):
    page.clock.install()
    page.goto(steady.url)
    expect(page.locator("#connection")).to_have_text("Live")
    steady.server.process.send_signal(signal.SIGSTOP)  # Its sockets stay open.
    try:
        hurry(page, page.get_by_text("Connection lost"))
    finally:
        steady.server.process.send_signal(signal.SIGCONT)
    nudge(page, page.locator("#connection.live"))


def test_polls_while_streams_are_refused(page, steady):
    page.route("**/stream", lambda route: route.fulfill(status=503, json={"status": "unavailable"}))
    page.goto(steady.url)
    expect(page.locator("#connection")).to_have_text("Checking for updates")
    steady.cast(steady.rig.key(), votes(15, "carol"))
    nudge(page, page.locator('#standings [data-key="carol"]').get_by_text("15", exact=True))
    expect(page.locator("#trouble")).to_be_empty()


def test_a_hidden_tab_gives_up_its_stream(page, steady):
    set_hidden = """(value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.goto(steady.url)
    expect(page.locator("#connection")).to_have_text("Live")
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/stream")):
        page.evaluate(set_hidden, True)
    with page.expect_request("**/stream"):
        page.evaluate(set_hidden, False)
    expect(page.locator("#connection")).to_have_text("Live")


class Script:
    """Plays the server's part in the stream."""

    def __init__(self, page, scene):
        self._page = page
        self._board = call(scene.url, "/v1/results").json
        self._board["turnout"]["at"] += 3600  # Newer than whatever the page reads for itself.
        page.add_init_script(SCRIPTED_STREAM)
        page.goto(scene.url)
        eventually(lambda: page.evaluate("streamsOpened"))

    def event(self, name="Test election", seconds_later=0, **turnout):
        turnout = self._board["turnout"] | {"at": self._board["turnout"]["at"] + seconds_later} | turnout
        board = self._board | {"name": name, "turnout": turnout}
        return f"data: {json.dumps(board, ensure_ascii=False)}\n\n".encode()

    def send(self, data):
        self._page.evaluate("(bytes) => send(bytes)", list(data))


@own_window()
def test_heartbeats_keep_a_quiet_stream_open(page, steady):
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    script = Script(page, steady)
    script.send(script.event())
    for _ in range(6):
        page.clock.run_for(10_000)
        script.send(b": heartbeat\n\n")
    expect(page.locator("#connection")).to_have_text("Live")
    assert page.evaluate("streamsOpened") == 1


@own_window()
def test_reads_an_event_in_pieces_and_does_not_step_back_for_a_lagging_gateway(page, steady):
    script = Script(page, steady)
    event = script.event("Elección", seconds_later=10)
    inside_a_letter = event.index("ó".encode()) + 1
    for piece in (event[:inside_a_letter], event[inside_a_letter:-1], event[-1:]):
        script.send(piece)
    expect(page.locator("h1")).to_have_text("Elección")
    script.send(script.event("Older", seconds_later=5))
    assert page.locator("h1").inner_text() == "Elección"


@own_window()
def test_votes_over_time_are_drawn_to_scale(page, steady):
    script, evening = Script(page, steady), 1_857_254_400  # 7 pm in New York.
    script.send(script.event(timeline=[[evening, 100], [evening + 1800, 1000], [evening + 7200, 1500]]))
    expect(page.locator(".chart polyline")).to_have_attribute("points", "0,93.75 25,37.5 100,6.25")
    expect(page.locator(".scale span")).to_have_text(["1.6K", "800", "0"])
    expect(page.locator(".times span")).to_have_text([re.compile(r"7:00\sPM"), re.compile(r"9:00\sPM")])
    expect(page.locator(".chart")).to_have_accessible_name(re.compile("1,500 votes counted by"))
