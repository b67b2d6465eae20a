// Every contest of the election, searched, and drawn a page at a time so that a thousand cost no more than thirty.

import { addressOf } from "./address.js";
import { byId, html, show } from "./dom.js";
import { isolated, number, searchForms } from "./format.js";
import { bar } from "./pictures.js";
import { Race } from "./race.js";
import { verdict } from "./verdicts.js";

const PAGE = 36;

export class ContestList {
  #search = byId("contest-search");
  #limit = PAGE;
  #count;
  #searchable = [];

  constructor() {
    this.#search.addEventListener("input", () => {
      this.#limit = PAGE;
      this.show(this.#count);
    });
    byId("more-contests").addEventListener("click", () => {
      const firstNew = this.#limit;
      this.#limit += PAGE;
      this.show(this.#count);
      byId("contests").children[firstNew].querySelector("a").focus();
    });
  }

  show(count) {
    const { election, geography } = count;
    if (election !== this.#count?.election)
      this.#searchable = election.contests.map((one) => searchable(one, geography));
    this.#count = count;
    const typed = this.#search.value.trim();
    const words = typed.split(/\s+/).map(searchForms);
    const hasEveryWord = (text) => words.every((forms) => forms.some((form) => text.includes(form)));
    const whole = searchForms(typed)[1];
    // "Ward 1" also finds Ward 12 and Ward 21, so a name that ends as typed comes first.
    const matches = this.#searchable.filter(({ text }) => hasEveryWord(text));
    const found = matches.sort((a, b) => b.name.endsWith(whole) - a.name.endsWith(whole));
    show(
      byId("contests"),
      found.slice(0, this.#limit).map(({ contest }) => card(new Race(count, contest))),
    );
    byId("more-contests").hidden = found.length <= this.#limit;
    const shown = `Showing ${number(Math.min(found.length, this.#limit))} of ${number(found.length)}.`;
    show(byId("contest-count"), found.length ? shown : `No contest matches “${isolated(typed)}”.`);
  }

  clear() {
    show(byId("contests"));
  }

  /** For a reader who comes back from that contest. */
  focus(id) {
    const item = [...byId("contests").children].find(({ dataset }) => dataset.key === id);
    (item?.querySelector("a") ?? this.#search).focus();
  }
}

function searchable(contest, geography) {
  const { id, name, districts, candidates } = contest;
  const texts = [
    id,
    name,
    ...districts,
    ...districts.map((code) => geography.name(code)),
    ...candidates.map((one) => one.name),
  ];
  return { contest, name: searchForms(name)[1], text: texts.flatMap(searchForms).join(" ") };
}

function card(race) {
  const { id, name } = race.contest;
  const [headline, summary] = verdict(race);
  return html(
    "li",
    { "data-key": id },
    html("h3", {}, html("a", { href: addressOf({ contest: id }), dir: "auto" }, name)),
    html("p", {}, html("strong", {}, headline)),
    html("p", { class: "quiet" }, summary),
    // A ranked contest's bar would be of first choices, which may show the winner behind.
    race.votes > 0 && race.contest.method !== "ranked" && bar(race),
  );
}
