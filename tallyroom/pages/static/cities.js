// One state's cities: read on demand, kept up with the board, searched, and shown a page at a time.

import { byId, html, onClick, show } from "./dom.js";
import { counted, isolated, listed, number, searchForms } from "./format.js";
import { ask, pause } from "./network.js";
import { PlaceTable, VOTES, placeColumn, standingColumns } from "./place-table.js";
import { placeName } from "./places.js";

const FIRST_ROWS = 10;
const MORE_ROWS = 100;
const REFRESH_MS = 3000;
const CITY = placeColumn("City");

export class Cities {
  #table = new PlaceTable(byId("cities"), VOTES);
  #search = byId("city-search");
  #limit = FIRST_ROWS;
  #expanded = new Set(); // The keys of the rows that show each candidate's votes.
  #race;
  #reading = null; // Replaced with the state, which is how a late answer knows that it is unwanted.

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

  /** Shows nothing if `code` is null. */
  show(race, code) {
    this.#race = race;
    byId("city-section").hidden = !code;
    if (code !== (this.#reading?.code ?? null)) {
      this.#reading = code && { code, answer: null, rows: [], failed: false, busy: false };
      this.#search.value = "";
      this.#expanded.clear();
      this.#limit = FIRST_ROWS;
    }
    if (!code) return;
    this.#draw();
    this.#catchUp(this.#reading);
  }

  /** Answers are cached on the way, so one request after a change may not bring it. */
  async #catchUp(reading) {
    if (reading.busy) return;
    reading.busy = true;
    while (reading === this.#reading && this.#isBehind(reading)) {
      const { status, body } = await ask(`v1/results/${reading.code}`, { cache: "no-cache" });
      reading.failed = status !== 200;
      if (body.cities?.length && body.election_id === this.#race?.board.election_id) {
        reading.answer = body;
        reading.rows = namedRows(body);
      }
      if (reading === this.#reading) this.#draw();
      await pause(REFRESH_MS);
    }
    reading.busy = false;
  }

  #isBehind({ code, answer }) {
    if (!answer) return true;
    const { board, turnout } = this.#race;
    // Its cities also hold the votes of the states that are merged with it.
    const { standing } = this.#race.rowOf(code);
    const total = answer.cities.reduce((sum, row) => sum + row.standing.total, 0);
    return answer.total !== turnout[code] || total !== standing.total || answer.final !== board.final;
  }

  #draw() {
    const typed = this.#search.value.trim();
    const wanted = searchForms(typed);
    const matches = (forms) => forms.some((form) => wanted.some((part) => form.includes(part)));
    const entries = this.#reading.rows.flatMap((row) => {
      const found = row.places.filter((_, index) => matches(row.searchable[index]));
      return found.length ? this.#entry(row, found, Boolean(typed)) : [];
    });
    this.#table.show({ columns: [CITY, ...standingColumns(this.#race), VOTES], entries, limit: this.#limit });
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
    const { answer, failed } = this.#reading;
    if (!answer) return failed ? "The cities cannot be read just now. Trying again…" : "Reading the cities…";
    const stale = failed ? " These figures are behind. Trying again…" : "";
    if (!found) return `No city with votes matches “${isolated(typed)}”.${stale}`;
    return `Showing ${number(Math.min(found, this.#limit))} of ${number(found)}.${stale}`;
  }
}

/** The last row ends with the codes of the states that are merged with this one. */
function namedRows({ cities, merged_with: guests }) {
  return cities.map((row) => {
    const towns = row.places.length - (row === cities.at(-1) ? guests.length : 0);
    const places = row.places.map((place, index) => (index < towns ? place : placeName(place)));
    return { ...row, places, searchable: places.map(searchForms) };
  });
}

function votesByCandidate(race, { votes }) {
  const line = ({ id, name, index }) =>
    html("li", {}, race.mark(id), html("bdi", {}, name), " ", html("strong", {}, counted(votes[index], "vote")));
  return html("ul", { class: "breakdown" }, race.candidates.map(line));
}
