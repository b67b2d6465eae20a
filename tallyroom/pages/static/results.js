// The results page: passes each board to the views, and keeps the chosen state in the address.

import { byId, html, show } from "./dom.js";
import { moment } from "./format.js";
import { showHeadline } from "./headline.js";
import { followBoard } from "./live.js";
import { PLACE_NAMES, placeName } from "./places.js";
import { Race } from "./race.js";
import { Standings } from "./standings.js";
import { StatePanel } from "./state-panel.js";
import { StateTable } from "./state-table.js";
import { TileMap } from "./tile-map.js";
import { showTimeline } from "./timeline.js";

const CONNECTIONS = { live: "Live", polling: "Checking for updates", behind: "Delayed", lost: "Offline" };
const TROUBLES = {
  behind: "The count is behind: these figures may lack recent votes.",
  lost: "Connection lost. These figures may be out of date. Trying again…",
};

const standings = new Standings(byId("standings"));
const map = new TileMap(choose);
const table = new StateTable(choose);
const panel = new StatePanel();
let race = null;
let connection = "polling";
let opener = null; // Gets the focus back when the state's panel closes.

function chosenState() {
  if (race.places.length === 1) return race.places[0];
  const code = location.hash.slice(1).toUpperCase();
  return Object.hasOwn(PLACE_NAMES, code) ? code : null;
}

function choose(code, button) {
  opener = button;
  if (location.hash !== `#${code}`) history.pushState(null, "", `#${code}`);
  followAddress();
}

function closeState() {
  if (location.hash) history.pushState(null, "", location.pathname + location.search);
  followAddress();
}

/** Takes the reader to the state that the address names, or back to where they opened it. */
function followAddress() {
  draw();
  if (byId("state").hidden || !location.hash) return opener?.focus();
  byId("state-name").focus({ preventScroll: true });
  scrollBy(0, byId("state").getBoundingClientRect().top - byId("banners").offsetHeight);
}

function phaseWords({ phase, opens_at: opens, closes_at: closes }) {
  if (phase === "scheduled") return `Polls open ${moment(opens)}`;
  if (phase === "open") return closes ? `Polls open until ${moment(closes)}` : "Polls open";
  if (phase === "ended") return "Voting has ended; the count is not final";
  return phase === "released" ? "Results released" : "Polls closed";
}

function showMasthead(board, chosen) {
  const state = chosen && location.hash ? `${placeName(chosen)} · ` : "";
  document.title = `${board.rehearsal ? "Rehearsal: " : ""}${state}${board.name}: ${board.embargoed ? "turnout" : "results"}`;
  byId("rehearsal").hidden = !board.rehearsal;
  show(byId("election"), board.name);
  show(
    byId("status"),
    html("span", { class: `badge ${board.status}` }, board.final ? "Final" : "Provisional"),
  );
  show(byId("phase"), phaseWords(board));
  const time = board.updated_at;
  show(
    byId("updated"),
    time && ["Updated ", html("time", { datetime: time }, moment(time, { seconds: true }))],
  );
}

function draw() {
  const { board, places } = race;
  const chosen = chosenState();
  showMasthead(board, chosen);
  showConnection();
  showHeadline(race);
  byId("board").removeAttribute("aria-busy");
  byId("standings-section").hidden = board.embargoed;
  if (board.embargoed) standings.clear();
  else standings.show(race, board.national.standing, { national: true });
  showTimeline(board.turnout.timeline);
  byId("map-section").hidden = byId("states-section").hidden = places.length < 2;
  byId("close-state").hidden = places.length === 1;
  map.show(race, chosen);
  table.show(race);
  panel.show(race, chosen);
}

function showConnection() {
  const state = connection !== "lost" && race?.board.behind ? "behind" : connection;
  byId("connection").className = state;
  show(byId("connection"), CONNECTIONS[state]);
  show(byId("trouble"), race ? TROUBLES[state] : "The results cannot be reached. Trying again…");
}

function onConnection(state) {
  connection = state;
  showConnection();
}

function onBoard(board, continues) {
  const first = !race;
  // A lone state is open without being chosen. It must not close on its reader when a second one reports.
  if (continues && !location.hash && byId("state").contains(document.activeElement)) {
    history.replaceState(null, "", `#${chosenState()}`);
  }
  if (!continues) panel.forget();
  race = new Race(board, continues ? race : null);
  if (first) followAddress();
  else draw();
}

byId("close-state").addEventListener("click", closeState);
byId("state").addEventListener("keydown", ({ key, target }) => {
  // In a search box that has text, Escape clears the text.
  if (key === "Escape" && !target.value) closeState();
});
history.scrollRestoration = "manual"; // Or Back would scroll away from the panel that it opens.
addEventListener("hashchange", () => race && followAddress());
followBoard(onBoard, onConnection);
