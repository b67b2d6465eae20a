// How a contest stands, as a headline and a sentence. Each only puts the server's decision into words.

import { counted, moment, number, points, threshold } from "./format.js";

export const phaseWords = ({ phase, opens_at: opens, closes_at: closes }) =>
  ({
    scheduled: opens ? `Polls open ${moment(opens)}` : "Polls are not open yet",
    open: closes ? `Polls open until ${moment(closes)}` : "Polls open",
    ended: "Voting has ended; the count is not final",
    released: "Results released",
  })[phase] ?? "Polls closed";

const noVotes = (board) => (board.final ? "No votes were cast" : "No votes counted yet");
const sentences = (...all) => all.filter(Boolean).join(" ");
const WRITE_INS = "Write-ins are counted together, so a seat that they could take is not awarded.";

export function verdict(race) {
  const { board, contest, result } = race;
  if (!contest) {
    const withheld = board.embargoed ? "Results by candidate are withheld until they are released." : "";
    return [board.total ? `${counted(board.total, race.unit)} counted` : noVotes(board), withheld];
  }
  if (!result.ballots) {
    const opening = board.phase === "scheduled" && `${phaseWords(board)}.`;
    return [noVotes(board), board.final ? "" : sentences(opening, "Results appear here as votes are counted.")];
  }
  if (contest.method === "measure") return measure(race);
  if (!race.votes)
    return ["Nobody has any votes", `${counted(result.ballots, "ballot")} counted, all blank or overvoted.`];
  if (contest.method === "ranked") return runoff(race);
  if (race.electors)
    return [
      electors(race),
      sentences(popularVote(race), result.write_ins_could_win && "Electors that write-ins could take are not awarded."),
    ];
  return contest.seats > 1 ? seats(race) : oneSeat(race);
}

/** The gap between the first two candidates. Only a board with one contest gives it as a share too. */
function lead({ board, candidates }) {
  const [first, second] = [...candidates.map(({ votes }) => votes), 0].sort((a, b) => b - a);
  const share = board.national?.standing.margin_share;
  return `${counted(first - second, "vote")}${share ? ` (${points(share)})` : ""}`;
}

function oneSeat(race) {
  const { result, board, candidates } = race;
  const ofAll = `of ${number(race.votes)} counted`;
  const writeIns = result.write_ins > 0 && `Write-ins have ${counted(result.write_ins, "vote")} together.`;
  if (result.write_ins_could_win) return ["Write-ins could take this seat", sentences(writeIns, WRITE_INS)];
  if (result.tie) {
    const each = counted(race.candidate(result.tied[0]).votes, "vote");
    return [`${race.names(result.tied, 3)} are tied`, sentences(`Each has ${each}, ${ofAll}.`, writeIns)];
  }
  const name = race.names(result.winners);
  if (candidates.length === 1 && !result.write_ins)
    return [`${name} is unopposed`, `${counted(race.votes, "vote")} counted.`];
  const gap = result.write_ins
    ? `With ${counted(race.candidate(result.winners[0]).votes, "vote")}`
    : `Ahead by ${lead(race)}`;
  return [`${name} ${board.final ? "finishes first" : "leads"}`, sentences(`${gap}, ${ofAll}.`, writeIns)];
}

function seats(race) {
  const { winners, tied, write_ins_could_win: writeIns, seats: all, ballots } = race.result;
  const verb = (race.board.final ? ["wins", "win"] : ["leads for", "lead for"])[Number(winners.length > 1)];
  const filled = winners.length === all ? `the ${all} seats` : `${winners.length} of ${all} seats`;
  return [
    winners.length ? `${race.names(winners)} ${verb} ${filled}` : `None of the ${all} seats is decided`,
    sentences(
      tied.length > 0 && `${race.names(tied)} are tied for the last ${all - winners.length > 1 ? "seats" : "seat"}.`,
      writeIns && WRITE_INS,
      `${counted(ballots, "ballot")} counted, each with up to ${all} votes.`,
    ),
  ];
}

function measure({ board, contest, result, candidates: [yes, no] }) {
  const [passes, fails] = board.final ? ["passes", "fails"] : ["is passing so far", "is failing so far"];
  return [
    `The measure ${result.passed ? passes : fails}${result.tie ? ", on a tie" : ""}`,
    `${number(yes.votes)} for and ${number(no.votes)} against. It needs ${threshold(contest)} of those votes.`,
  ];
}

function runoff(race) {
  const { winners, tied, leaders, rounds, write_ins_could_win: writeIns } = race.result;
  if (!race.board.final || !rounds) {
    const first =
      leaders.length > 0 &&
      `${race.names(leaders, 3)} ${leaders.length > 1 ? "have" : "has"} the most first choices of any candidate.`;
    return [
      "No winner until the count is final",
      sentences(first, "Later choices are counted then, and can change the order."),
    ];
  }
  if (writeIns) return ["Write-ins could take this seat", WRITE_INS];
  if (tied.length) {
    const stop = `The count stops in round ${rounds.length} until a lot is drawn.`;
    return [`${race.names(tied, 3)} are tied for last place`, `Nobody has won. ${stop}`];
  }
  if (!winners.length) return ["Nobody wins", "No ballot ranks a candidate who is still in the count."];
  const last = rounds.at(-1);
  const continuing = Object.values(last.candidates).reduce((sum, votes) => sum + votes, last.write_ins);
  return [
    `${race.names(winners)} wins ${rounds.length > 1 ? `in round ${rounds.length}` : "on first choices"}`,
    `With ${number(last.candidates[winners[0]])} of the ${counted(continuing, "ballot")} still in the count.`,
  ];
}

function electors(race) {
  const { leaders, winners, tie } = race.result;
  const { final } = race.board;
  const names = race.names(leaders, 3);
  if (!leaders.length) return final ? "No electors are awarded" : "Nobody leads for any electors yet";
  if (tie) return `${names} are tied in electors`;
  if (winners.length) return `${names} ${final ? "wins" : "leads for"} a majority of electors`;
  return `${names} ${final ? "has the most" : "leads in"} electors, short of a majority`;
}

/** It decides nothing where there are electors. */
function popularVote(race) {
  const most = Math.max(...race.candidates.map(({ votes }) => votes));
  if (race.result.write_ins >= most)
    return `Write-ins together have ${number(race.result.write_ins)} of the ${number(race.votes)} votes counted.`;
  const first = race.candidates.filter(({ votes }) => votes === most).map(({ id }) => id);
  const names = race.names(first, 3);
  if (first.length > 1) return `${names} are tied in the popular vote, with ${counted(most, "vote")} each.`;
  return `${names} ${race.board.final ? "takes" : "leads"} the popular vote by ${lead(race)}, of ${number(race.votes)} counted.`;
}
