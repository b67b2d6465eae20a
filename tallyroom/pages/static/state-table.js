// Every region that has votes or electors.

import { byId, html, onClick, show } from "./dom.js";
import { capitalised, number } from "./format.js";
import { PlaceTable, VOTES, leaderLabel, placeColumn, standingColumns } from "./place-table.js";

const ELECTORS = {
  title: "Electors",
  class: "numeric wide-only",
  descending: true,
  value: ({ electors }) => electors,
  cell: ({ electors, byDistrict }) => [
    electors ? number(electors) : "–",
    byDistrict > 0 && html("span", { class: "aside" }, `+${byDistrict} by district`),
  ],
};

export class StateTable {
  #table = new PlaceTable(byId("states"));

  constructor(onChoose) {
    onClick(byId("states"), "tbody button", (button) => onChoose(button.dataset.key, button));
  }

  show(race) {
    const { contest, geography } = race;
    if (!geography.region) return show(byId("states"));
    const region = capitalised(geography.region);
    show(byId("states-title"), `${region} by ${geography.region}`);
    const withoutRow = race.places.filter((code) => !race.rowOf(code)).map((code) => ({ places: [code] }));
    byId("states").classList.toggle("turnout-only", !contest);
    this.#table.show({
      columns: [
        placeColumn(region),
        ...(contest ? standingColumns(race) : []),
        contest ? VOTES : { ...VOTES, title: `Total ${race.unit}s` },
        ...(race.electors ? [ELECTORS] : []),
      ],
      entries: [...race.rows, ...withoutRow].map((row) => entry(race, row)),
    });
  }
}

function entry(race, { places, standing }) {
  const merged = places.length > 1;
  const placeName = (code) => race.geography.name(code);
  const opener = (code) => html("button", { type: "button", class: "link", "data-key": code }, placeName(code));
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
    ownLeaders: merged ? places.filter((code) => race.stateLeaders[code]?.length).map(ownLeader) : null,
    total: race.contest ? (standing?.total ?? 0) : race.turnout[places[0]],
    electors: places.reduce((sum, code) => sum + (race.electors?.by_state[code] ?? 0), 0),
    byDistrict: places.reduce((sum, code) => sum + race.districtElectors(code), 0),
  };
}
