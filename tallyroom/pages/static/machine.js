// The ballot's states, and what leads from one to the next. Nothing here touches the page or the network.
//
// A state is a name, which screens.js draws, and these facts:
//   election  as last read
//   standing  of the link: "unused", "voted", "invalid", or "unknown" when the server could not say
//   sent      a vote has been cast with this link in this tab
//   inDoubt   one of its tries got no answer, and may still be stored
//   choices   what the voter has marked (choices.js). Only the two voting states carry it.
//   receipt, detail  for the notices that show them

const VOTING = ["choosing", "reviewing"];
const CLOSED = ["closed", "closed_unchecked", "closed_in_doubt", "too_late"];
/** In these the page keeps reading the election, and moves on by itself. */
const FOLLOWING = ["opening", "unreachable", "not_open", ...VOTING, ...CLOSED];
const RECORDED = ["accepted", "found", "already_voted"];

export const isVoting = ({ name }) => VOTING.includes(name);
export const isFollowing = ({ name }) => FOLLOWING.includes(name);
export const isRecorded = ({ name }) => RECORDED.includes(name);

/** For each event: the states that heed it, and what it changes. Every other state ignores it. */
const EVENTS = {
  learn: [FOLLOWING, (state, facts) => ({ ...facts, name: nameFor({ ...state, ...facts }) })],
  lose_contact: [["opening"], () => ({ name: "unreachable" })],
  mark: [["choosing"], (state, choices) => ({ choices })],
  review: [["choosing"], ({ choices }) => ({ name: choices ? "reviewing" : "choosing" })],
  change: [["reviewing"], () => ({ name: "choosing" })],
  delay: [["sending"], () => ({ name: "resending" })],
  answer: [["sending", "resending"], (state, answer) => afterAnswer(answer)],
  answer_for_another: [["waiting"], () => ({ name: "earlier_unconfirmed" })],
};

export function next(state, event, value) {
  const [from, changes] = EVENTS[event];
  if (!from.includes(state.name)) return state;
  const changed = { ...state, ...changes(state, value) };
  return isVoting(changed) ? changed : { ...changed, choices: null };
}

function nameFor({ name, election, standing, sent, inDoubt }) {
  if (standing === "invalid") return "bad_credential";
  if (standing === "voted") return sent ? "found" : "already_voted";
  if (!standing || !election) return name;
  if (standing === "unknown" && sent) return "unknown";
  if (election.phase === "scheduled") return "not_open";
  // With an unknown standing the voter may go on, since the vote itself gets the true answer.
  if (election.phase === "open") return name === "reviewing" ? name : "choosing";
  if (standing === "unknown") return "closed_unchecked";
  if (inDoubt) return "closed_in_doubt";
  return sent ? "too_late" : "closed";
}

/** A refusal speaks only for its own request: an earlier one may still be on its way to the table. */
function afterAnswer({ status, detail, inDoubt }) {
  if (status === "closed") return { name: inDoubt ? "closed_in_doubt" : "too_late", inDoubt };
  if ([...RECORDED, "not_open", "bad_credential", "unknown"].includes(status)) return { name: status, inDoubt };
  return { name: inDoubt ? "refused_in_doubt" : "refused", detail };
}
