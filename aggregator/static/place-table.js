// A sortable table of states or cities. Each entry has `key`, `name`, `label`, `total` and maybe `standing`.

import { html, onClick, show } from "./dom.js";
import { alphabetically, number, points } from "./format.js";

export const placeColumn = (title) => ({ title, value: ({ name }) => name, cell: ({ label }) => label });

export const VOTES = {
  title: "Votes",
  class: "numeric",
  descending: true,
  value: ({ total }) => total,
  cell: ({ total }) => number(total),
};

export function standingColumns(race) {
  const isTie = (standing) => standing.leaders.length > 1;
  const leader = (standing) => [
    isTie(standing) ? html("span", { class: "tag" }, "Tied") : standing.leaders.map((id) => race.mark(id)),
    race.names(standing.leaders, 3),
  ];
  return [
    {
      title: "Leader",
      value: ({ standing }) => (standing ? race.names(standing.leaders) : null),
      cell: ({ standing }) =>
        html("span", { class: standing ? "leader" : "quiet" }, standing ? leader(standing) : "No votes"),
    },
    {
      title: "Share",
      class: "numeric wide-only",
      descending: true,
      value: ({ standing }) => (standing ? Math.max(...standing.votes) / standing.total : null),
      cell: ({ standing }) => standing?.leader_share ?? "–",
    },
    {
      title: "Lead",
      class: "numeric",
      value: ({ standing }) => (standing ? standing.margin / standing.total : null),
      cell: ({ standing }) => (standing?.margin ? points(standing.margin_share) : "–"),
    },
  ];
}

export class PlaceTable {
  #table;
  #sortedBy;
  #descending;
  #content;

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
    this.#sortedBy = column.title;
    this.#descending = Boolean(column.descending);
  }

  show(content) {
    this.#content = content;
    const { columns, entries, limit } = content;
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
    const { value } = columns.find(({ title }) => title === this.#sortedBy) ?? columns[0];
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
  return html(
    "tr",
    { "data-key": entry.key },
    html("th", { scope: "row" }, first.cell(entry)),
    others.map((column) => html("td", { class: column.class }, column.cell(entry))),
  );
}
