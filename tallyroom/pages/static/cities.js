// One contest's towns in one region: read on demand, kept up with the board, searched, and shown a page at a time.

import { byId, html, onClick, show } from "./dom.js";
import { aOrAn, capitalised, counted, isolated, listed, number, searchForms } from "./format.js";
import { PlaceTable, VOTES, placeColumn, standingColumns } from "./place-table.js";
import { PLACE_BALLOTS_MIN } from "./places.js";
import { isCurrent, isOfBoard, reading } from "./reading.js";
import { otherMarks } from "./standings.js";

const FIRST_ROWS = 10;
const MORE_ROWS = 100;

export class Cities {
  #table = new PlaceTable(byId("cities"), VOTES);
  #search = byId("city-search");
  #limit = FIRST_ROWS;
  #expanded = new Set(); // The keys of the rows that show each candidate's votes.
  #race;
  #code;
  #reading = null;
  #rows = [];

  constructor() {
    onClick(byId("cities"), "tbody button", ({ dataset: { key } }) => {
      if (!this.#expanded.delete(key)) this.#expanded.add(key);
      this.#draw();
    });
    this.#search.addEventListener("input", () => {
      this.#limit = FIRST_ROWS;
      this.#draw();
    });
    byId("more-cities").addEventListener("click", () => {
      this.#limit += MORE_ROWS;
      this.#draw();
      if (byId("more-cities").hidden) byId("city-count").focus();
    });
  }

  /** `area` is `{contest, code}`, with no code where the election has no regions. Null shows nothing. */
  show(race, area) {
    byId("city-section").hidden = !area;
    if (!area) return this.forget();
    const [contest, code] = [area.contest, area.code ?? ""].map(encodeURIComponent);
    const ofRegion = `v1/results/${code}${race.board.states ? "" : `?contest=${contest}`}`;
    const path = code ? ofRegion : `v1/results/contests/${contest}`;
    if (path !== this.#reading?.path) this.forget();
    [this.#race, this.#code] = [race, area.code];
    this.#reading = reading(this.#reading, path, () => this.#onAnswer());
    const { locality } = race.geography;
    show(byId("city-search-label"), `Find ${aOrAn(locality)}`);
    show(byId("city-hint"), `Choose ${aOrAn(locality)} for its votes in full`);
    this.#draw();
    this.#reading.catchUp(() => this.#isBehind());
  }

  forget() {
    this.#reading = reading(this.#reading, null);
    this.#rows = [];
    this.#search.value = "";
    this.#expanded.clear();
    this.#limit = FIRST_ROWS;
  }

  #onAnswer() {
    const { answer } = this.#reading;
    if (isOfBoard(answer, this.#race.board)) this.#rows = namedRows(answer, this.#race.geography);
    this.#draw();
  }

  #isBehind() {
    const [{ board, turnout }, code] = [this.#race, this.#code];
    if (!isCurrent(this.#reading.answer, board, code ? turnout[code] : board.total)) return true;
    // A region's towns also hold the ballots of the regions that are merged with it.
    const ballots = this.#rows.reduce((sum, row) => sum + row.standing.ballots, 0);
    return Boolean(code) && ballots > 0 && ballots !== this.#race.rowOf(code).standing.ballots;
  }

  #draw() {
    const typed = this.#search.value.trim();
    const wanted = searchForms(typed);
    const matches = (forms) => forms.some((form) => wanted.some((part) => form.includes(part)));
    const entries = this.#rows.flatMap((row) => {
      const found = row.places.filter((_, index) => matches(row.searchable[index]));
      return found.length ? this.#entry(row, found, Boolean(typed)) : [];
    });
    const town = placeColumn(capitalised(this.#race.geography.locality));
    this.#table.show({ columns: [town, ...standingColumns(this.#race), VOTES], entries, limit: this.#limit });
    byId("cities").hidden = !entries.length;
    byId("more-cities").hidden = entries.length <= this.#limit;
    show(byId("city-count"), this.#note(entries.length, typed));
  }

  #entry({ places, standing }, found, searching) {
    const merged = places.length > 1;
    const key = merged ? "merged" : `city ${places[0]}`;
    const expanded = this.#expanded.has(key);
    const name = merged ? `${number(places.length)} places, merged for privacy` : places[0];
    const button = { type: "button", class: "link", "data-key": key, "aria-expanded": expanded };
    const label = [
      html("button", button, html("bdi", {}, name)),
      merged && html("span", { class: "aside" }, `${searching ? "Includes " : ""}${listed(found)}`),
    ];
    const details = expanded && votesByCandidate(this.#race, standing);
    return { key, name, label, merged, standing, total: standing.total, details };
  }

  #note(found, typed) {
    const [{ failed }, { locality }] = [this.#reading, this.#race.geography];
    if (!this.#rows.length) {
      if (failed) return `The figures by ${locality} cannot be read just now. Trying again…`;
      return this.#isBehind()
        ? "Reading…"
        : `The figures by ${locality} are withheld below ${PLACE_BALLOTS_MIN} ballots.`;
    }
    const stale = failed ? " These figures are behind. Trying again…" : "";
    if (!found) return `No ${locality} with votes matches “${isolated(typed)}”.${stale}`;
    return `Showing ${number(Math.min(found, this.#limit))} of ${number(found)}.${stale}`;
  }
}

/** The last row ends with the codes of the regions that are merged with this one. */
function namedRows({ localities = [], cities = localities, merged_with: guests = [] }, geography) {
  return cities.map((row) => {
    const towns = row.places.length - (row === cities.at(-1) ? guests.length : 0);
    const places = row.places.map((place, index) => (index < towns ? place : geography.name(place)));
    return { ...row, places, searchable: places.map(searchForms) };
  });
}

function votesByCandidate(race, standing) {
  const line = (label, figure) => html("li", {}, label, " ", html("strong", {}, figure));
  return html(
    "ul",
    { class: "breakdown" },
    race.candidates.map(({ id, index }) => line(race.label(id), counted(standing.votes[index], "vote"))),
    otherMarks(race, standing).map(([words, count]) => count > 0 && line(words, number(count))),
  );
}
