// The states as equal tiles, coloured by lead, or where no contest is shown, shaded by turnout.

import { byId, html, onClick, show } from "./dom.js";
import { counted, points, shortNumber } from "./format.js";
import { tiles } from "./places.js";
import { isNarrow, writeInCaveat } from "./race.js";

const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const TURNOUT_SHADES = 4;
const KEYS = {
  clear: "Lead of 5 points or more",
  narrow: "Under 5 points",
  tied: "Tied",
  unclear: "Write-ins could lead",
  merged: "Merged for privacy",
  empty: "No votes",
};

export class TileMap {
  #element = byId("map");
  #tiles = [];
  #tabStop = "AK"; // The map is one stop for Tab; arrows move within it.

  constructor(onChoose) {
    onClick(this.#element, "button", (tile) => onChoose(tile.dataset.key, tile));
    this.#element.addEventListener("keydown", (event) => this.#step(event));
    this.#element.addEventListener("focusin", ({ target }) => {
      this.#tabStop = target.dataset.key;
      for (const tile of this.#element.children) tile.tabIndex = tile === target ? 0 : -1;
    });
  }

  show(race, chosen) {
    if (!race.geography.isUs) return [this.#element, byId("map-title"), byId("legend")].forEach((part) => show(part));
    const look = race.contest ? leadLook : turnoutLook;
    this.#tiles = tiles(race.places).map((tile) => ({ ...tile, ...look(race, tile.code) }));
    show(
      this.#element,
      this.#tiles.map((tile) => this.#button(race, tile, chosen)),
    );
    const lead = race.contest?.method === "ranked" ? "First choices" : "Lead";
    show(byId("map-title"), `${race.contest ? lead : "Turnout"} by state`);
    show(byId("legend"), race.contest ? leadLegend(race, this.#tiles) : turnoutLegend(race));
  }

  #button(race, { code, row, column, kind, leader, sign, words }, chosen) {
    const electors = race.electors?.by_state[code];
    const label = [`${race.geography.name(code)}: ${words}`, race.electorWords(code)].filter(Boolean).join("; ");
    return html(
      "button",
      {
        type: "button",
        class: `tile ${kind} ${leader ? race.paint(leader) : ""}`,
        "data-key": code,
        tabindex: code === this.#tabStop ? 0 : -1,
        title: label,
        "aria-label": `${label}, ${code}`, // Someone who steers by voice says what the tile shows.
        "aria-current": code === chosen ? "true" : null,
        style: { "grid-area": `${row + 1} / ${column + 1}` },
      },
      html("strong", {}, code),
      html("span", { class: "signs" }, leader ? race.mark(leader) : sign, electors && finePrint(electors)),
    );
  }

  #step(event) {
    if (!(event.key in ARROWS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [down, right] = ARROWS[event.key];
    const from = this.#tiles.find(({ code }) => code === this.#tabStop);
    const along = (tile) => (tile.row - from.row) * down + (tile.column - from.column) * right;
    const aside = (tile) => Math.abs((tile.row - from.row) * right + (tile.column - from.column) * down);
    const distance = (tile) => along(tile) + 3 * aside(tile);
    const [nearest] = this.#tiles.filter((tile) => along(tile) > 0).sort((a, b) => distance(a) - distance(b));
    if (nearest) this.#element.querySelector(`[data-key="${nearest.code}"]`).focus();
  }
}

/** Drawn by the style sheet, since the tile's label already gives the number in words. */
const finePrint = (value) => html("span", { class: "fine", "data-number": shortNumber(value) });

function turnoutLook({ turnout, unit }, code) {
  if (!turnout[code]) return { kind: "empty", words: "no votes" };
  const shade = Math.ceil(TURNOUT_SHADES * Math.sqrt(turnout[code] / Math.max(...Object.values(turnout))));
  const sign = finePrint(turnout[code]);
  return { kind: `shade-${shade}`, sign, words: counted(turnout[code], unit) };
}

function leadLook(race, code) {
  const row = race.rowOf(code);
  if (!row) return { kind: "empty", words: "no votes" };
  if (row.places.length > 1) {
    // The row's figures are not this state's alone, so they cannot say who leads in it.
    const own = race.stateLeaders[code] ?? [];
    const merged = { kind: "merged", sign: "∗", words: "merged with other places for privacy" };
    if (own.length > 1) return { ...merged, words: `tied between ${race.names(own)}, ${merged.words}` };
    if (!own.length) return merged;
    return { ...merged, leader: own[0], words: `${race.names(own)} ahead, ${merged.words}` };
  }
  const { leaders, margin_share: margin } = row.standing;
  const caveat = writeInCaveat(row.standing);
  if (caveat) return { kind: "unclear", sign: "?", words: caveat.toLowerCase() };
  if (!leaders.length) return { kind: "empty", words: "no votes for a candidate" };
  if (leaders.length > 1) return { kind: "tied", sign: "=", words: `tied between ${race.names(leaders)}` };
  const words = `${race.names(leaders)} ahead by ${points(margin)}`;
  return { kind: isNarrow(row.standing) ? "narrow" : "clear", leader: leaders[0], words };
}

const swatch = (kind, sign) => html("span", { class: `swatch ${kind}`, "aria-hidden": true }, sign);

function turnoutLegend({ unit }) {
  const shades = Array.from({ length: TURNOUT_SHADES }, (_, index) => swatch(`shade-${index + 1}`));
  return html("ul", {}, html("li", {}, `Fewer ${unit}s`, shades, "More"), html("li", {}, swatch("empty"), KEYS.empty));
}

function leadLegend(race, looks) {
  const leaders = race.candidates.filter(({ id }) => looks.some(({ leader }) => leader === id));
  const keys = Object.entries(KEYS).flatMap(([kind, words]) => {
    const example = looks.find((look) => look.kind === kind);
    return example ? html("li", {}, swatch(`${kind} paint-other`, example.sign), words) : [];
  });
  return [
    html(
      "ul",
      { class: "names" },
      leaders.map(({ id }) => html("li", {}, race.label(id))),
    ),
    html("ul", {}, keys),
  ];
}
