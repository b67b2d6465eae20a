// The chosen region: its standing and its towns, or why they are withheld.
// In an election that has towns and no regions, the panel is always open, and has only the towns.

import { Cities } from "./cities.js";
import { byId, show } from "./dom.js";
import { counted, listed, points } from "./format.js";
import { PLACE_BALLOTS_MIN } from "./places.js";
import { writeInCaveat } from "./race.js";
import { Standings } from "./standings.js";

export class StatePanel {
  #standings = new Standings(byId("state-standings"));
  #cities = new Cities();

  show(race, code) {
    const { geography, contest, turnout, result } = race;
    const row = race.rowOf(code);
    const isTownsAlone = Boolean(!geography.region && geography.locality && result?.ballots);
    byId("state").hidden = !code && !isTownsAlone;
    byId("close-state").hidden = isTownsAlone || race.places.length === 1;
    const hasTowns = geography.locality && row && Math.min(turnout[code], row.standing.ballots) >= PLACE_BALLOTS_MIN;
    this.#cities.show(race, hasTowns || isTownsAlone ? { contest: contest.id, code } : null);
    show(byId("state-name"), code ? geography.name(code) : isTownsAlone && `By ${geography.locality}`);
    show(byId("state-summary"), code && `${facts(race, code, row)}. ${verdict(race, code, row)}`);
    // With one region in all, its standing is the whole contest's, which is already on the page.
    if (row && race.places.length > 1) this.#standings.show(race, row.standing);
    else this.#standings.clear();
  }

  /** Drops the towns that were read from another store. */
  forget() {
    this.#cities.forget();
  }
}

function facts(race, code, row) {
  const ballots = row?.places.length === 1 ? row.standing.ballots : (race.turnout[code] ?? 0);
  return [`${counted(ballots, race.unit)} counted`, race.electorWords(code)].filter(Boolean).join(", ");
}

function verdict(race, code, row) {
  const { geography, contest } = race;
  const byTown = geography.locality ? ` and ${geography.locality}` : "";
  if (race.board.embargoed) return `Results by candidate${byTown} are withheld until they are released.`;
  if (!contest) return "Choose a contest for its results here.";
  if (!row) return race.hasRegions && race.turnout[code] ? "None of them had this contest." : "";
  const others = row.places.filter((place) => place !== code).map((place) => geography.name(place));
  const onWhat = contest.method === "ranked" ? "On first choices, " : "";
  if (others.length) {
    const own = race.stateLeaders[code] ?? [];
    const lead = `${onWhat}${race.names(own)} ${own.length > 1 ? "are tied" : "is ahead"} in ${geography.name(code)}. `;
    const why = "So that no figure gives a voter away, the votes below are merged with those of";
    return `${own.length ? lead : ""}${why} ${listed(others, 6)}.`;
  }
  const { leaders, leader_share: share, margin, margin_share: marginShare, ballots } = row.standing;
  if (ballots < PLACE_BALLOTS_MIN) {
    return geography.locality
      ? `${geography.isUs ? "Cities" : "Smaller places"} are withheld below ${PLACE_BALLOTS_MIN} ${race.unit}s.`
      : "";
  }
  if (writeInCaveat(row.standing)) return `${writeInCaveat(row.standing)}, and no candidate has more.`;
  if (!leaders.length) return "No candidate has votes here.";
  if (leaders.length > 1) return `${onWhat}${race.names(leaders)} are tied, with ${share} each.`;
  return `${onWhat}${race.names(leaders)} has ${share}, ahead by ${counted(margin, "vote")} (${points(marginShare)}).`;
}
