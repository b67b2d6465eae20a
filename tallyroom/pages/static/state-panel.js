// The chosen state: its standing and its cities, or why they are withheld.

import { Cities } from "./cities.js";
import { byId, show } from "./dom.js";
import { counted, listed, points } from "./format.js";
import { placeName } from "./places.js";
import { Standings } from "./standings.js";

const PLACE_VOTES_MIN = 10; // As in aggregator/results/privacy.py.

export class StatePanel {
  #standings = new Standings(byId("state-standings"));
  #cities = new Cities();

  /** Hides itself if `code` is null. */
  show(race, code) {
    const row = race.rowOf(code);
    byId("state").hidden = !code;
    this.#cities.show(race, row && race.turnout[code] >= PLACE_VOTES_MIN ? code : null);
    if (!code) return;
    show(byId("state-name"), placeName(code));
    show(byId("state-summary"), `${facts(race, code)}. ${verdict(race, code, row)}`);
    // With one state in all, its standing is the national one, which is already on the page.
    if (row && race.places.length > 1) this.#standings.show(race, row.standing);
    else this.#standings.clear();
  }

  /** Drops the cities that were read from another store. */
  forget() {
    this.#cities.show(null, null);
  }
}

function facts(race, code) {
  const electors = race.electors?.by_state[code];
  return `${counted(race.turnout[code] ?? 0, "vote")} counted${electors ? `, ${counted(electors, "elector")}` : ""}`;
}

function verdict(race, code, row) {
  if (race.board.embargoed) return "Results by candidate and city are withheld until they are released.";
  if (!row) return "";
  const others = row.places.filter((place) => place !== code).map(placeName);
  if (others.length) {
    const own = race.stateLeaders[code];
    const lead = own && `${race.names(own)} ${own.length > 1 ? "are tied" : "is ahead"} in ${placeName(code)}. `;
    const why = "So that no figure gives a voter away, the votes below are merged with those of";
    return `${lead ?? ""}${why} ${listed(others, 6)}.`;
  }
  const { leaders, leader_share: share, margin, margin_share: marginShare, total } = row.standing;
  if (total < PLACE_VOTES_MIN) return `Cities are withheld below ${PLACE_VOTES_MIN} votes.`;
  if (leaders.length > 1) return `${race.names(leaders)} are tied, with ${share} each.`;
  return `${race.names(leaders)} has ${share}, ahead by ${counted(margin, "vote")} (${points(marginShare)}).`;
}
