// Every state that has votes or electors.

import { byId, html, onClick } from "./dom.js";
import { number } from "./format.js";
import { PlaceTable, VOTES, leaderLabel, placeColumn, standingColumns } from "./place-table.js";
import { placeName } from "./places.js";

const STATE = placeColumn("State");
const ELECTORS = {
  title: "Electors",
  class: "numeric wide-only",
  descending: true,
  value: ({ electors }) => electors,
  cell: ({ electors }) => (electors ? number(electors) : "–"),
};

export class StateTable {
  #table = new PlaceTable(byId("states"), STATE);

  constructor(onChoose) {
    onClick(byId("states"), "tbody button", (button) => onChoose(button.dataset.key, button));
  }

  show(race) {
    const { embargoed } = race.board;
    const withoutRow = race.places.filter((code) => !race.rowOf(code)).map((code) => ({ places: [code] }));
    byId("states").classList.toggle("turnout-only", embargoed);
    this.#table.show({
      columns: [
        STATE,
        ...(embargoed ? [] : standingColumns(race)),
        VOTES,
        ...(race.electors ? [ELECTORS] : []),
      ],
      entries: [...race.rows, ...withoutRow].map((row) => entry(race, row)),
    });
  }
}

function entry(race, { places, standing }) {
  const merged = places.length > 1;
  const opener = (code) =>
    html("button", { type: "button", class: "link", "data-key": code }, placeName(code));
  const ownLeader = (code) => [
    html("span", { class: "aside" }, `In ${placeName(code)}`),
    leaderLabel(race, race.stateLeaders[code]),
  ];
  return {
    key: merged ? "merged" : places[0],
    name: placeName(places[0]),
    label: [
      places.map((code, index) => [index > 0 && ", ", opener(code)]),
      merged && html("span", { class: "aside" }, "Merged for privacy"),
    ],
    merged,
    standing,
    ownLeaders: merged ? places.filter((code) => race.stateLeaders[code]).map(ownLeader) : null,
    total: standing?.total ?? race.turnout[places[0]] ?? 0,
    electors: places.reduce((sum, code) => sum + (race.electors?.by_state[code] ?? 0), 0),
  };
}
