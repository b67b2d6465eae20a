// Reads one contest of a board into what the views need. With no contest, as under embargo, it has only turnout.
// Who leads, wins or is tied is always the server's word. The ranking here only orders lists.

import { html } from "./dom.js";
import { alphabetically, counted, listed } from "./format.js";

const COLOURS = 6;
const NARROW_LEAD = 0.05;

export class Race {
  /** `byRegion` is the contest's rows by region, if they have been read. */
  constructor({ board, election, geography }, contest, byRegion, previous) {
    Object.assign(this, { board, geography, contest });
    this.result = contest && board.contests[contest.id];
    this.electors = this.result?.electors ?? null;
    this.stateLeaders = byRegion?.leaders ?? {};
    this.rows = byRegion?.rows ?? [];
    this.hasRegions = !contest || Boolean(byRegion);
    this.turnout = board.turnout.by_state ?? {};
    // Turnout counts ballots, which is the same as votes only if a ballot has room for one mark.
    const [{ seats, method }, ...others] = election.contests;
    this.unit = others.length || seats > 1 || method === "ranked" ? "ballot" : "vote";

    const areas = Object.keys(this.electors?.by_state ?? {});
    this.districts = areas.filter((area) => !geography.has(area)).sort(alphabetically);
    const voted = contest ? this.rows.flatMap(({ places }) => places) : Object.keys(this.turnout);
    this.places = [...new Set([...voted, ...areas.filter((area) => geography.has(area))])].sort();

    this.candidates = (contest?.candidates ?? []).map((candidate, index) => ({
      ...candidate,
      index,
      votes: this.result.candidates[candidate.id],
      share: this.result.shares[candidate.id],
      electors: this.electors?.won[candidate.id] ?? 0,
    }));
    this.votes = this.candidates.reduce((sum, { votes }) => sum + votes, this.result?.write_ins ?? 0);
    this.ranked = [...this.candidates].sort((a, b) => ahead(a, b) || alphabetically(a.name, b.name));
    this.colours = colours(this, previous && previous.contest === contest ? previous.colours : []);
  }

  candidate(id) {
    return this.candidates.find((candidate) => candidate.id === id);
  }

  names(ids, most) {
    return listed(ids.map((id) => this.candidate(id).name).sort(alphabetically), most);
  }

  rowOf(code) {
    return this.rows.find((row) => row.places.includes(code));
  }

  /** Those of the region's districts, as ME-2 is Maine's. They do not go with the region's own lead. */
  districtElectors(code) {
    const own = this.districts.filter((district) => district.replace(/-[^-]*$/, "") === code);
    return own.reduce((sum, district) => sum + this.electors.by_state[district], 0);
  }

  /** Null if the region has none. */
  electorWords(code) {
    const [whole, byDistrict] = [this.electors?.by_state[code], this.districtElectors(code)];
    if (!byDistrict) return whole ? counted(whole, "elector") : null;
    return whole
      ? `${counted(whole, "elector")} and ${byDistrict} by district`
      : `${counted(byDistrict, "elector")} by district`;
  }

  /** The class that gives an element this candidate's colour and shape. */
  paint(id) {
    const slot = this.colours.indexOf(id);
    return slot < 0 ? "paint-other" : `paint-${slot}`;
  }

  /** Tells candidates apart without colour: a shape, or for those without one their place on the ballot. */
  mark(id) {
    const label = this.colours.includes(id) ? null : this.candidate(id).index + 1;
    return html("span", { class: `mark ${this.paint(id)}`, "aria-hidden": true, "data-number": label });
  }

  /** The candidate's mark and name. */
  label(id) {
    return [this.mark(id), html("bdi", {}, this.candidate(id).name)];
  }
}

/** Negative if `a` is ahead of `b`, and 0 if they are level. */
export const ahead = (a, b) => b.electors - a.electors || b.votes - a.votes;

/** A place's leader is first only among the candidates. Null unless write-ins could be ahead there. */
export const writeInCaveat = ({ votes, write_ins: writeIns }) =>
  writeIns > 0 && writeIns >= Math.max(...votes) ? `Write-ins together have ${counted(writeIns, "vote")}` : null;

export const isNarrow = (standing) => standing.margin < standing.total * NARROW_LEAD;

/** Candidate ids by colour. In a large field the front runners get them, and keep them while in front. */
function colours({ candidates, ranked }, before) {
  if (candidates.length <= COLOURS) return candidates.map(({ id }) => id);
  const front = ranked
    .slice(0, COLOURS)
    .filter(({ votes }) => votes)
    .map(({ id }) => id);
  const newcomers = front.filter((id) => !before.includes(id));
  return Array.from({ length: COLOURS }, (_, slot) =>
    front.includes(before[slot]) ? before[slot] : newcomers.shift(),
  );
}
