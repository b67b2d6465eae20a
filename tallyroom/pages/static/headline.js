// The top of the page: who is ahead, in words and as a bar. Nobody wins until the count is final.

import { byId, html, show } from "./dom.js";
import { counted, moment, number, points } from "./format.js";
import { ahead } from "./race.js";

export function showHeadline(race) {
  const [headline, summary] = race.board.embargoed ? turnoutWords(race.board) : raceWords(race);
  // Under embargo the headline is a running count, which nobody wants read aloud every second.
  byId("headline").setAttribute("aria-live", race.board.embargoed ? "off" : "polite");
  show(byId("headline"), headline);
  show(byId("summary"), summary);
  show(byId("duel"), race.board.embargoed || !(race.electors || race.board.total) ? null : duel(race));
}

function turnoutWords(board) {
  const withheld = "Results by candidate are withheld until they are released.";
  return [board.total ? `${counted(board.total, "vote")} counted` : noVotes(board), withheld];
}

const noVotes = (board) => (board.final ? "No votes were cast" : "No votes counted yet");

function raceWords(race) {
  const { board, electors } = race;
  const { leaders, margin, margin_share: marginShare, total } = board.national.standing;
  if (!total) {
    const opening = board.phase === "scheduled" ? `Polls open ${moment(board.opens_at)}. ` : "";
    return [noVotes(board), board.final ? "" : `${opening}Results appear here as votes are counted.`];
  }
  const names = race.names(leaders, 3);
  const each = counted(race.candidate(leaders[0]).votes, "vote");
  const lead = `${counted(margin, "vote")} (${points(marginShare)})`;
  const ofAll = `of ${number(total)} counted`;
  if (race.candidates.length === 1) return [`${names} is unopposed`, `${counted(total, "vote")} counted.`];
  if (electors) {
    const popular =
      leaders.length > 1
        ? `${names} are tied in the popular vote, with ${each} each.`
        : `${names} ${board.final ? "takes" : "leads"} the popular vote by ${lead}, ${ofAll}.`;
    return [electorWords(race), popular];
  }
  if (race.outcome.tie) return [`${names} are tied`, `Each has ${each}, ${ofAll}.`];
  return [`${names} ${board.final ? "finishes first" : "leads"}`, `Ahead by ${lead}, ${ofAll}.`];
}

function electorWords(race) {
  const { leaders, winners, tie } = race.outcome;
  const { final } = race.board;
  const names = race.names(leaders, 3);
  if (!leaders.length) return final ? "No electors are awarded" : "Nobody leads for any electors yet";
  if (tie) return `${names} are tied in electors`;
  if (winners.length) return `${names} ${final ? "wins" : "leads for"} a majority of electors`;
  return `${names} ${final ? "has the most" : "leads in"} electors, short of a majority`;
}

/** The first two, in ballot order so that they keep their sides. List order never breaks a tie. */
function frontRunners({ ranked }) {
  const standsClear = (count) => ranked.length === count || ahead(ranked[count - 1], ranked[count]) < 0;
  const count = [2, 1].find((size) => size <= ranked.length && standsClear(size)) ?? 0;
  return ranked.slice(0, count).sort((a, b) => a.index - b.index);
}

function duel(race) {
  const { electors, board } = race;
  const [left, right] = frontRunners(race);
  const size = (candidate) => (electors ? candidate.electors : candidate.votes);
  const segment = (candidate) =>
    Boolean(candidate && size(candidate)) &&
    html("span", {
      class: `segment ${race.paint(candidate.id)}`,
      "data-key": candidate.id,
      title: `${candidate.name}: ${number(size(candidate))}`,
      style: { "flex-grow": size(candidate) },
    });
  const others = race.ranked.filter((candidate) => candidate !== left && candidate !== right);
  const unawarded =
    electors?.unawarded > 0 && html("span", { class: "segment", style: { "flex-grow": electors.unawarded } });
  const description = race.ranked.filter(size).map((one) => `${one.name} ${number(size(one))}`);
  return [
    html(
      "div",
      { class: "runners" },
      [left, right].map((candidate) => candidate && runner(race, candidate)),
    ),
    html(
      "div",
      {
        class: electors ? "bar with-goal" : "bar",
        role: "img",
        "aria-label": `${electors ? "Electors" : "Votes"}: ${description.join(", ") || "none"}`,
      },
      segment(left),
      others.map(segment),
      unawarded,
      segment(right),
    ),
    electors &&
      html(
        "p",
        { class: "goal" },
        html("strong", {}, `${number(electors.majority)} to win`),
        `${counted(electors.total, "elector")} in all`,
        electors.unawarded > 0 && `, ${number(electors.unawarded)} not awarded`,
        !board.final && ". Each state counts for its current leader.",
      ),
  ];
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
      html("strong", {}, race.mark(candidate.id), html("bdi", {}, candidate.name)),
      html(
        "span",
        { class: "quiet" },
        race.electors && candidate.share ? `${votes} · ${candidate.share}` : votes,
      ),
    ),
  );
}
