// A sortable table of regions or towns. Each entry has `key`, `name`, `label` and `total`. It may have a
// `standing`, `ownLeaders` to show in place of the standing's, and `details` for a line below its row.

import { html, onClick, show } from "./dom.js";
import { alphabetically, number, points } from "./format.js";
import { writeInCaveat } from "./race.js";

export const placeColumn = (title) => ({ title, value: ({ name }) => name, cell: ({ label }) => label });

export const VOTES = {
  title: "Total votes",
  class: "numeric",
  descending: true,
  value: ({ total }) => total,
  cell: ({ total }) => number(total),
};

export function leaderLabel(race, leaders) {
  const sign = leaders.length > 1 ? html("span", { class: "tag" }, "Tied") : race.mark(leaders[0]);
  return html("span", { class: "leader" }, sign, race.names(leaders, 3));
}

export function standingColumns(race) {
  // A merged row has no leaders where they might not be those of a place in it.
  const ifLed = (read, otherwise) => (entry) => (entry.standing?.leaders.length ? read(entry.standing) : otherwise);
  const leader = ({ standing, ownLeaders }) => {
    if (ownLeaders?.length) return ownLeaders;
    if (standing?.leaders.length) return leaderLabel(race, standing.leaders);
    return html(
      "span",
      { class: "quiet" },
      standing?.votes.some(Boolean) ? "Not shown" : standing?.total ? "No candidate" : "No votes",
    );
  };
  const caveat = ({ standing }) =>
    standing && writeInCaveat(standing) && html("span", { class: "aside" }, writeInCaveat(standing));
  return [
    {
      title: race.contest.method === "ranked" ? "Most first choices" : "Leader",
      class: "leaders",
      value: ifLed(({ leaders }) => race.names(leaders), null),
      cell: (entry) => [leader(entry), caveat(entry)],
    },
    {
      title: "Share",
      class: "numeric wide-only",
      descending: true,
      value: ifLed(({ votes, total }) => Math.max(...votes) / total, null),
      cell: ifLed((standing) => standing.leader_share, "–"),
    },
    {
      title: "Lead",
      class: "numeric",
      value: ifLed(({ margin, total }) => margin / total, null),
      cell: ifLed((standing) => (standing.margin ? points(standing.margin_share) : "–"), "–"),
    },
  ];
}

export class PlaceTable {
  #table;
  #sortedBy;
  #descending;
  #content;

  /** Without `firstColumn` it begins sorted by name. */
  constructor(table, firstColumn) {
    this.#table = table;
    this.#sortBy(firstColumn);
    onClick(table, "thead button", (button) => {
      const column = this.#content.columns.find(({ title }) => title === button.dataset.key);
      if (column.title === this.#sortedBy) this.#descending = !this.#descending;
      else this.#sortBy(column);
      this.show(this.#content);
    });
  }

  #sortBy(column) {
    this.#sortedBy = column?.title;
    this.#descending = Boolean(column?.descending);
  }

  show(content) {
    this.#content = content;
    const { columns, entries, limit } = content;
    if (!columns.some(({ title }) => title === this.#sortedBy)) this.#sortBy(columns[0]);
    const rows = this.#sorted(columns, entries).slice(0, limit);
    show(
      this.#table,
      html(
        "thead",
        {},
        html(
          "tr",
          {},
          columns.map((column) => this.#heading(column)),
        ),
      ),
      html(
        "tbody",
        {},
        rows.map((entry) => row(columns, entry)),
      ),
    );
  }

  /** Merged rows stay last, and before them those with nothing to sort by. */
  #sorted(columns, entries) {
    const { value } = columns.find(({ title }) => title === this.#sortedBy);
    const direction = this.#descending ? -1 : 1;
    const compare = (a, b) => direction * (typeof a === "string" ? alphabetically(a, b) : a - b);
    return entries
      .map((entry) => ({ entry, by: value(entry) }))
      .map(({ entry, by }) => ({ entry, by, tier: entry.merged ? 2 : Number(by === null) }))
      .sort((a, b) => a.tier - b.tier || compare(a.by, b.by) || alphabetically(a.entry.name, b.entry.name))
      .map(({ entry }) => entry);
  }

  #heading(column) {
    const order = this.#descending ? "descending" : "ascending";
    const sorted = column.title === this.#sortedBy ? order : null;
    return html(
      "th",
      { scope: "col", class: column.class, "aria-sort": sorted, "data-key": column.title },
      html("button", { type: "button", "data-key": column.title }, column.title),
    );
  }
}

function row([first, ...others], entry) {
  const cell = (column) => html("td", { class: column.class, "data-label": column.title }, column.cell(entry));
  const details = entry.details && html("td", { colspan: others.length + 1 }, entry.details);
  return [
    html("tr", { "data-key": entry.key }, html("th", { scope: "row" }, first.cell(entry)), others.map(cell)),
    details && html("tr", { class: "details", "data-key": `details of ${entry.key}` }, details),
  ];
}
