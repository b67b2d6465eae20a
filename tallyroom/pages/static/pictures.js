// The picture under a contest's headline: a bar, with a line to reach if there is one, or seats, or rounds.

import { html } from "./dom.js";
import { capitalised, counted, number, threshold } from "./format.js";
import { ahead } from "./race.js";
import { rounds } from "./rounds.js";

export function picture(race) {
  const { contest, result, electors } = race;
  if (!contest || !(electors || race.votes)) return null;
  if (contest.seats > 1) return seats(race);
  if (result.rounds) return rounds(race);
  return [
    html(
      "div",
      { class: "runners" },
      sides(race).map((candidate) => runner(race, candidate)),
    ),
    bar(race),
    goal(race),
  ];
}

/** The first two, in ballot order so that they keep their sides. List order never breaks a tie. */
function sides({ ranked }) {
  const standsClear = (count) => ranked.length === count || ahead(ranked[count - 1], ranked[count]) < 0;
  const count = [2, 1].find((size) => size <= ranked.length && standsClear(size)) ?? 0;
  return ranked.slice(0, count).sort((a, b) => a.index - b.index);
}

/** How far along the bar its line is, from 0 to 1. Null if it has none. */
function line({ contest, electors }) {
  if (!electors && contest.method !== "measure") return null;
  const [part, whole = 100] = (contest.passes_with ?? "50%").split("/").map(parseFloat);
  return part / whole;
}

export function bar(race) {
  const { electors, result } = race;
  const [left, right] = sides(race);
  const others = race.ranked.filter((candidate) => candidate !== left && candidate !== right);
  const part = (one) =>
    one && { key: one.id, name: one.name, size: electors ? one.electors : one.votes, paint: race.paint(one.id) };
  const rest = electors
    ? { name: "Not awarded", size: electors.unawarded }
    : { name: "Write-ins", size: result.write_ins };
  const parts = [part(left), ...others.map(part), { ...rest, key: "the rest", paint: "" }, part(right)].filter(
    (one) => one?.size,
  );
  const segment = ({ key, name, size, paint }) =>
    html("span", {
      class: `segment ${paint}`,
      "data-key": key,
      title: `${name}: ${number(size)}`,
      style: { "flex-grow": size },
    });
  const description = parts.map(({ name, size }) => `${name} ${number(size)}`).join(", ");
  return html(
    "div",
    {
      class: line(race) ? "bar with-goal" : "bar",
      role: "img",
      "aria-label": `${electors ? "Electors" : "Votes"}: ${description}`,
      style: { "--goal": `${100 * line(race)}%` },
    },
    parts.map(segment),
  );
}

function goal(race) {
  const { electors, contest, board, geography } = race;
  if (contest.method === "ranked") return html("p", { class: "goal" }, "First choices only");
  if (contest.method === "measure") {
    const words = html("strong", {}, `${capitalised(threshold(contest))} to pass`);
    return html("p", { class: "goal at-line", style: { "--goal": `${100 * line(race)}%` } }, words);
  }
  const areas = [geography.region, race.districts.length > 0 && "district"].filter(Boolean).join(" or ");
  return (
    electors &&
    html(
      "p",
      { class: "goal" },
      html("strong", {}, `${number(electors.majority)} to win`),
      `${counted(electors.total, "elector")} in all`,
      electors.unawarded > 0 && `, ${number(electors.unawarded)} not awarded`,
      !board.final && `. Each ${areas} counts for its current leader.`,
    )
  );
}

function runner(race, candidate) {
  const votes = counted(candidate.votes, "vote");
  return html(
    "div",
    { class: `runner ${race.paint(candidate.id)}` },
    html("span", { class: "figure" }, race.electors ? number(candidate.electors) : (candidate.share ?? "0")),
    html(
      "span",
      { class: "who" },
      html("strong", {}, race.label(candidate.id)),
      html("span", { class: "quiet" }, race.electors && candidate.share ? `${votes} · ${candidate.share}` : votes),
    ),
  );
}

function seats(race) {
  const { winners, tied, write_ins_could_win: writeIns, seats: all } = race.result;
  const seat = (kind, status, who, detail) =>
    html("li", { class: `seat ${kind}` }, html("span", { class: "quiet" }, status), html("strong", {}, who), detail);
  const filled = (id) =>
    seat(
      race.paint(id),
      race.board.final ? "Elected" : "Leading",
      race.label(id),
      counted(race.candidate(id).votes, "vote"),
    );
  const reasons = [tied.length > 0 && `Tied: ${race.names(tied)}`, writeIns && "Write-ins could take it"].filter(
    Boolean,
  );
  const open = () => seat("open", "Not awarded", reasons.join(". ") || "Nobody else has votes");
  return html(
    "ol",
    { class: "seats", "aria-label": "Seats" },
    winners.map(filled),
    Array.from({ length: all - winners.length }, open),
  );
}

/** Electors that go by district, which no map or table of regions can show. */
export function districts(race) {
  const { by_state: electors, winners } = race.electors;
  const item = (district) =>
    html(
      "li",
      { "data-key": district },
      html(
        "span",
        {},
        html("strong", {}, district),
        " ",
        html("span", { class: "quiet" }, counted(electors[district], "elector")),
      ),
      html("span", {}, Object.hasOwn(winners, district) ? race.label(winners[district]) : "Not awarded"),
    );
  return race.districts.map(item);
}
