// What an election calls its places. The US ones are as in ballotbox/election/us.py, and have a map.

export const PLACE_BALLOTS_MIN = 10; // As in aggregator/results/privacy.py.

export const PLACE_NAMES = {
  AL: "Alabama",
  AK: "Alaska",
  AZ: "Arizona",
  AR: "Arkansas",
  CA: "California",
  CO: "Colorado",
  CT: "Connecticut",
  DE: "Delaware",
  DC: "District of Columbia",
  FL: "Florida",
  GA: "Georgia",
  HI: "Hawaii",
  ID: "Idaho",
  IL: "Illinois",
  IN: "Indiana",
  IA: "Iowa",
  KS: "Kansas",
  KY: "Kentucky",
  LA: "Louisiana",
  ME: "Maine",
  MD: "Maryland",
  MA: "Massachusetts",
  MI: "Michigan",
  MN: "Minnesota",
  MS: "Mississippi",
  MO: "Missouri",
  MT: "Montana",
  NE: "Nebraska",
  NV: "Nevada",
  NH: "New Hampshire",
  NJ: "New Jersey",
  NM: "New Mexico",
  NY: "New York",
  NC: "North Carolina",
  ND: "North Dakota",
  OH: "Ohio",
  OK: "Oklahoma",
  OR: "Oregon",
  PA: "Pennsylvania",
  RI: "Rhode Island",
  SC: "South Carolina",
  SD: "South Dakota",
  TN: "Tennessee",
  TX: "Texas",
  UT: "Utah",
  VT: "Vermont",
  VA: "Virginia",
  WA: "Washington",
  WV: "West Virginia",
  WI: "Wisconsin",
  WY: "Wyoming",
  AS: "American Samoa",
  GU: "Guam",
  MP: "Northern Mariana Islands",
  PR: "Puerto Rico",
  VI: "U.S. Virgin Islands",
  FM: "Federated States of Micronesia",
  MH: "Marshall Islands",
  PW: "Palau",
  AA: "Armed Forces Americas",
  AE: "Armed Forces Europe",
  AP: "Armed Forces Pacific",
};

export class Geography {
  #names;

  /** `levels` is the election's `places`. `region` and `locality` are undefined for a level that it lacks. */
  constructor(levels) {
    const { region, locality, regions = {} } = levels ?? { region: "state", locality: "city", regions: PLACE_NAMES };
    this.isUs = !levels;
    this.region = region?.replaceAll("_", " ");
    this.locality = locality?.replaceAll("_", " ");
    this.#names = new Map(Object.entries(regions));
  }

  has(code) {
    return this.#names.has(code);
  }

  name(code) {
    return this.#names.get(code) ?? code;
  }

  /** The region with this code, in either case, or null. */
  find(text) {
    return [...this.#names.keys()].find((code) => code.toUpperCase() === text?.toUpperCase()) ?? null;
  }
}

const GRID = `
  AK .. .. .. .. .. .. .. .. .. ME
  .. .. .. .. .. WI .. .. .. VT NH
  WA ID MT ND MN IL MI .. NY MA ..
  OR NV WY SD IA IN OH PA NJ CT RI
  CA UT CO NE MO KY WV VA MD DE ..
  .. AZ NM KS AR TN NC SC DC .. ..
  .. .. .. OK LA MS AL GA .. .. ..
  HI .. .. TX .. .. .. .. FL .. ..`;

const ROWS = GRID.trim().split("\n");
const STATE_TILES = ROWS.flatMap((line, row) =>
  line
    .trim()
    .split(" ")
    .map((code, column) => ({ code, row, column })),
).filter(({ code }) => code !== "..");

/** Every state, and in a row below them the territories and military codes among `codes`. */
export function tiles(codes) {
  const others = codes.filter((code) => !STATE_TILES.some((tile) => tile.code === code));
  return [...STATE_TILES, ...others.map((code, column) => ({ code, row: ROWS.length + 1, column }))];
}
