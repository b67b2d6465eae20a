// The results page: passes each board to the views, and keeps the chosen contest and region in the address.

import { addressOf, addressed } from "./address.js";
import { ContestList } from "./contest-list.js";
import { byId, html, show } from "./dom.js";
import { counted, isolated, moment, number } from "./format.js";
import { followBoard } from "./live.js";
import { districts, picture } from "./pictures.js";
import { Geography } from "./places.js";
import { Race } from "./race.js";
import { isCurrent, isOfBoard, reading } from "./reading.js";
import { PublicRecord } from "./record.js";
import { Standings } from "./standings.js";
import { StatePanel } from "./state-panel.js";
import { StateTable } from "./state-table.js";
import { TileMap } from "./tile-map.js";
import { showTimeline } from "./timeline.js";
import { phaseWords, verdict } from "./verdicts.js";

const CONNECTIONS = { live: "Live", polling: "Checking for updates", behind: "Delayed", lost: "Offline" };
const TROUBLES = {
  behind: "The count is behind: these figures may lack recent votes.",
  lost: "Connection lost. These figures may be out of date. Trying again…",
};

const contests = new ContestList();
const standings = new Standings(byId("standings"));
const map = new TileMap(choose);
const table = new StateTable(choose);
const panel = new StatePanel();
const record = new PublicRecord();
let count = null; // The board, its election, and that election's geography.
let race = null;
let byRegion = null; // A reading of the chosen contest's regions, where the board does not have them.
let connection = "polling";
let opener = null; // Gets the focus back when the region's panel closes.

const hasSeveral = () => count.election.contests.length > 1;

/** Undefined where the page shows turnout alone. */
function chosenContest() {
  const { board, election } = count;
  if (board.embargoed) return undefined;
  const { contest } = addressed();
  return hasSeveral() ? election.contests.find(({ id }) => id === contest) : election.contests[0];
}

const addressedPlace = () => count.geography.find(addressed().place);
const chosenPlace = () => (race.places.length === 1 ? race.places[0] : addressedPlace());

function choose(place, button) {
  opener = button ?? opener;
  if (place !== addressedPlace()) history.pushState(null, "", addressOf({ ...addressed(), place }));
  followAddress();
}

/** Takes the reader to the region or contest that the address names, or back to where they opened it. */
function followAddress() {
  const left = race?.contest;
  draw();
  if (addressedPlace() && !byId("state").hidden) arriveAt("state", "state-name");
  else if (!hasSeveral() || race.contest === left) opener?.focus();
  else if (race.contest) arriveAt("contest", "contest-name");
  else contests.focus(left.id);
}

function arriveAt(section, heading) {
  byId(heading).focus({ preventScroll: true });
  scrollBy(0, byId(section).getBoundingClientRect().top - byId("banners").offsetHeight);
}

function showMasthead({ board, geography }) {
  const path = [addressedPlace() && geography.name(addressedPlace()), hasSeveral() && race.contest?.name, board.name];
  const subject = `${path.filter(Boolean).join(" · ")}: ${board.embargoed ? "turnout" : "results"}`;
  document.title = `${board.rehearsal ? "Rehearsal: " : ""}${subject}`;
  byId("rehearsal").hidden = !board.rehearsal;
  show(byId("election"), board.name);
  show(byId("status"), html("span", { class: `badge ${board.status}` }, board.final ? "Final" : "Provisional"));
  show(byId("phase"), phaseWords(board));
  const time = board.updated_at;
  show(byId("updated"), time && ["Updated ", html("time", { datetime: time }, moment(time, { seconds: true }))]);
}

function showLede({ board, election }) {
  const { contest } = race;
  byId("contest").hidden = !contest || (!hasSeveral() && contest.name === board.name && !contest.text);
  byId("all-contests").hidden = !hasSeveral();
  show(byId("contest-name"), contest?.name);
  show(byId("contest-text"), contest?.text);
  const asked = addressed().contest;
  const isUnknown = asked && !election.contests.some(({ id }) => id === asked);
  show(byId("unknown-contest"), Boolean(isUnknown) && `This election has no contest “${isolated(asked)}”.`);

  const [headline, summary] = verdict(race);
  // Without a contest the headline is a running count, which nobody wants read aloud every second.
  byId("headline").setAttribute("aria-live", contest ? "polite" : "off");
  show(byId("headline"), headline);
  show(byId("summary"), summary);
  const each = election.votes_per_voter;
  const base = board.eligible && counted(board.eligible, "eligible voter");
  const turnout = each > 1 ? `of the ballots that ${base} may cast, at ${number(each)} each` : `of ${base}`;
  const isWhole = !(contest && hasSeveral()); // Turnout is the election's, and would pass for the contest's.
  show(
    byId("turnout"),
    isWhole && board.turnout_share && [html("strong", {}, `Turnout ${board.turnout_share}`), ` ${turnout}`],
  );
  show(byId("duel"), picture(race));
}

/** The board has them if there is only one contest. */
function regionRows(contest) {
  const { board, geography } = count;
  const isApart = contest && geography.region && !board.states;
  byRegion = reading(byRegion, isApart ? `v1/results/contests/${encodeURIComponent(contest.id)}` : null, onRegionRows);
  byRegion?.catchUp((answer) => !isCurrent(answer, board, board.total));
  show(
    byId("places-note"),
    Boolean(byRegion?.failed) && `The figures by ${geography.region} cannot be read just now. Trying again…`,
  );
  return board.states ?? (isOfBoard(byRegion?.answer, board) ? byRegion.answer.regions : null);
}

function onRegionRows() {
  // The first rows put a map above the region's panel, which would move it away from a reader who was led there.
  if (!race.hasRegions && document.activeElement === byId("state-name")) followAddress();
  else draw();
}

function draw() {
  const { board, geography } = count;
  const contest = chosenContest();
  race = new Race(count, contest, regionRows(contest), race);
  showMasthead(count);
  showConnection();
  showLede(count);
  byId("board").removeAttribute("aria-busy");

  byId("contests-section").hidden = Boolean(contest) || board.embargoed;
  if (byId("contests-section").hidden) contests.clear();
  else contests.show(count);
  byId("standings-section").hidden = !contest;
  if (contest) standings.showWhole(race);
  else standings.clear();
  byId("districts-section").hidden = !race.districts.length;
  show(byId("districts"), race.electors && districts(race));
  showTimeline(contest?.districts.length ? [] : board.turnout.timeline, race.unit);

  const hasTable = race.hasRegions && race.places.length > 1;
  byId("states-section").hidden = !hasTable;
  byId("map-section").hidden = !hasTable || !geography.isUs;
  byId("privacy-note").hidden = !geography.region && !geography.locality;
  map.show(race, chosenPlace());
  table.show(race);
  panel.show(race, chosenPlace());
}

function showConnection() {
  const state = connection !== "lost" && count?.board.behind ? "behind" : connection;
  byId("connection").className = state;
  show(byId("connection"), CONNECTIONS[state]);
  show(byId("trouble"), count ? TROUBLES[state] : "The results cannot be reached. Trying again…");
}

function onConnection(state) {
  connection = state;
  showConnection();
}

function onBoard(board, election, continues) {
  const first = !count;
  // A lone region is open without being chosen. It must not close on its reader when a second one reports.
  if (continues && !addressedPlace() && byId("state").contains(document.activeElement)) {
    history.replaceState(null, "", addressOf({ ...addressed(), place: chosenPlace() }));
  }
  if (!continues) {
    panel.forget();
    race = byRegion = reading(byRegion, null);
  }
  count = { board, election, geography: new Geography(election.places) };
  record.show(board, continues);
  if (first) followAddress();
  else draw();
}

byId("close-state").addEventListener("click", () => choose(null));
byId("state").addEventListener("keydown", ({ key, target }) => {
  // In a search box that has text, Escape clears the text.
  if (key === "Escape" && !target.value) choose(null);
});
history.scrollRestoration = "manual"; // Or Back would scroll away from the panel that it opens.
addEventListener("hashchange", () => count && followAddress());
followBoard(onBoard, onConnection);
