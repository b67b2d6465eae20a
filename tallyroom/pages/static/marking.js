// The rules of marking a ballot. Nothing here touches the page.
//
// A voter's choices are a Map from a contest's id to its choice. A contest that is not in it is untouched.
//   picks    candidate ids and write-in lines, in the order of ranking
//   names    what is typed on each write-in line
//   blank    the voter has said that the contest stays blank
//   refused  the pick that was just turned down, because it would have been one too many

import { isolated } from "./format.js";

const NAME_BYTES_MAX = 128; // As in tallyroom_kit/text.py.
const UNTOUCHED = { picks: [], names: {}, blank: false };

/** It has a space, which no candidate's id has. */
export const writeInLine = (number) => `write-in ${number}`;
export const isWriteIn = (pick) => pick.includes(" ");
export const isRanked = ({ method }) => method === "ranked";
export const choiceIn = (choices, { id }) => choices?.get(id) ?? UNTOUCHED;
export const nameOn = ({ names }, line) => (names[line] ?? "").replace(/\s+/g, " ").trim();
export const isTouched = ({ picks, blank }) => blank || picks.length > 0;

export function picksAllowed(contest) {
  const lines = contest.candidates.length + Number(contest.write_ins);
  return isRanked(contest) ? Math.min(contest.ranks, lines) : contest.seats;
}

/** What each control does to a choice. None can lead to an overvote, a repeat or a skipped rank. */
const ACTS = {
  pick(contest, { picks }, pick) {
    if (picksAllowed(contest) === 1) return { picks: [pick], blank: false };
    if (picks.includes(pick)) return { picks: picks.filter((other) => other !== pick) };
    return picks.length < picksAllowed(contest) ? { picks: [...picks, pick], blank: false } : { refused: pick };
  },
  blank: (contest, { blank }) => ({ picks: [], blank: !blank }),
  name: (contest, { names }, line, text) => ({ names: { ...names, [line]: text } }),
  up: (contest, { picks }, pick) => ({ picks: moved(picks, pick, -1) }),
  down: (contest, { picks }, pick) => ({ picks: moved(picks, pick, 1) }),
};

function moved(picks, pick, by) {
  const others = picks.filter((other) => other !== pick);
  others.splice(Math.max(picks.indexOf(pick) + by, 0), 0, pick);
  return others;
}

export function marked(choices, contest, { act, pick, text }) {
  const choice = choiceIn(choices, contest);
  return new Map(choices).set(contest.id, { ...choice, refused: null, ...ACTS[act](contest, choice, pick, text) });
}

const isSameName = (a, b) => a.normalize().toUpperCase() === b.normalize().toUpperCase();

/** Why the name on a picked write-in line cannot be cast, if it cannot. */
export function faultOn(contest, choice, line) {
  const name = nameOn(choice, line);
  if (!name) return "Type a name, or choose something else.";
  if (new TextEncoder().encode(name).length > NAME_BYTES_MAX) return "This name is too long.";
  if (/\p{C}/u.test(name)) return "This name has an invisible character in it. Type it again.";
  const listed = contest.candidates.find((candidate) => isSameName(candidate.name, name));
  if (listed) return `${isolated(listed.name)} is in the list above. Choose that line, or the vote is not theirs.`;
  const earlier = choice.picks.slice(0, choice.picks.indexOf(line)).filter(isWriteIn);
  return earlier.some((other) => isSameName(nameOn(choice, other), name)) ? "You wrote this name twice." : null;
}

/** A ballot on which nothing is touched is not, so that nobody votes blank by mistake. */
export function isReadyToReview(contests, choices) {
  const isSound = (contest, choice) => !choice.picks.some((pick) => isWriteIn(pick) && faultOn(contest, choice, pick));
  return (
    contests.some((contest) => isTouched(choiceIn(choices, contest))) &&
    contests.every((contest) => isSound(contest, choiceIn(choices, contest)))
  );
}

/** The `choices` of a vote's body. */
export function asSent(choices) {
  const marks = (choice) => choice.picks.map((pick) => (isWriteIn(pick) ? `write-in:${nameOn(choice, pick)}` : pick));
  return Object.fromEntries([...choices].map(([id, choice]) => [id, marks(choice)]));
}
