// The ballot's states, and what leads from one to the next. Nothing here touches the page or the network.
//
// A state is a name, which screens.js draws, and these facts:
//   election    as last read
//   standing    of the link: "usable", "voted" (no vote remains), "invalid", or "unknown" if the server could not say
//   allowed     how many votes a voter has, and `remaining`, how many this link has left
//   contestIds  those on this link's ballot, and `contests`, the election's own for those ids
//   sent        if a vote has been cast with this link in this tab, how many remained before it
//   inDoubt     one of its tries got no answer, and may still be stored
//   choices     what the voter has marked (marking.js). Only the two voting states carry it.
//   receipt, detail  for the notices that show them

import { isReadyToReview, marked } from "./marking.js";

const VOTING = ["choosing", "reviewing"];
const CLOSED = ["closed", "closed_unchecked", "closed_in_doubt", "too_late"];
/** In these the page keeps reading the election, and moves on by itself. */
const FOLLOWING = ["opening", "unreachable", "not_open", "no_contests", ...VOTING, ...CLOSED];
const RECORDED = ["accepted", "found", "already_voted"];

export const isVoting = ({ name }) => VOTING.includes(name);
export const isFollowing = ({ name }) => FOLLOWING.includes(name);
export const isRecorded = ({ name }) => RECORDED.includes(name);

/** For each event: the states that heed it, and what it changes. Every other state ignores it. */
const EVENTS = {
  learn: [FOLLOWING, (state, facts) => learned({ ...state, ...facts })],
  lose_contact: [["opening"], () => ({ name: "unreachable" })],
  mark: [
    ["choosing"],
    ({ choices, contests }, use) => ({
      choices: marked(
        choices,
        contests.find(({ id }) => id === use.contest),
        use,
      ),
    }),
  ],
  review: [
    ["choosing"],
    ({ contests, choices }) => ({ name: isReadyToReview(contests, choices) ? "reviewing" : "choosing" }),
  ],
  change: [["reviewing"], (state, returnTo) => ({ name: "choosing", returnTo })],
  delay: [["sending"], () => ({ name: "resending" })],
  answer: [["sending", "resending"], afterAnswer],
  answer_for_another: [["waiting"], () => ({ name: "earlier_unconfirmed" })],
};

export function next(state, event, value) {
  const [from, changes] = EVENTS[event];
  if (!from.includes(state.name)) return state;
  const changed = { ...state, ...changes(state, value) };
  return isVoting(changed) ? changed : { ...changed, choices: null };
}

function learned(state) {
  const { election, contestIds } = state;
  const allowed = election?.votes_per_voter ?? state.allowed;
  // Where every link gives one and the same ballot, the page can show it before the look-up answers.
  const isOneForAll = allowed === 1 && election?.contests.every(({ districts }) => !districts.length);
  const contests =
    contestIds || isOneForAll ? election?.contests.filter(({ id }) => contestIds?.includes(id) ?? true) : null;
  const known = { ...state, allowed, contests };
  return { ...known, name: nameFor(known) };
}

function nameFor({ name, election, standing, contests, remaining, sent, inDoubt }) {
  if (standing === "invalid") return "bad_credential";
  if (standing === "voted") return sent ? "found" : "already_voted";
  if (remaining < sent) return "found";
  if (!standing || !election) return name;
  if (standing === "unknown" && sent) return "unknown";
  if (election.phase === "scheduled") return "not_open";
  if (election.phase === "open" && !contests?.length) return contests ? "no_contests" : "unreachable";
  // With an unknown standing the voter may go on, since the vote itself gets the true answer.
  if (election.phase === "open") return name === "reviewing" ? name : "choosing";
  if (standing === "unknown") return "closed_unchecked";
  if (inDoubt) return "closed_in_doubt";
  return sent ? "too_late" : "closed";
}

/** A refusal speaks only for its own request: an earlier one may still be on its way to the table. */
function afterAnswer(state, { status, detail, remaining = 0, inDoubt }) {
  if (RECORDED.includes(status)) return { name: status, remaining };
  if (status === "closed") return { name: inDoubt ? "closed_in_doubt" : "too_late", inDoubt };
  if (["not_open", "bad_credential", "unknown"].includes(status)) return { name: status, inDoubt };
  return { name: inDoubt ? "refused_in_doubt" : "refused", detail };
}
