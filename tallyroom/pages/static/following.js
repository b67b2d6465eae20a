// Keeps an open ballot in step with the election: its opening, its close, and an extension.

import { lookUp } from "./casting.js";
import { ask, backoff, pause } from "./network.js";

const FINAL_PHASES = ["closed", "released"];
const LOOK_UP_WAIT_MS = 1500;
const WAITING_CHECK_MS = 4000;
const VOTING_CHECK_MS = 30_000; // Every open ballot asks, so this is as rare as it can be.

/** Tries until it has the election. Null if `signal` ends it first. */
export async function readElection(signal, onFailure = () => {}) {
  for (let failures = 0; !signal.aborted; failures++) {
    const { status, body } = await ask("v1/election");
    if (status === 200 && body.contests) return body;
    onFailure();
    await pause(backoff(failures));
  }
  return null;
}

/** This device's clock only decides when to ask. The phase is always the server's. */
function untilNextCheck({ phase, closes_at: closes }, isLookedUp) {
  const untilClose = closes ? Math.max(Date.parse(closes) - Date.now(), 0) : Infinity;
  const wait = phase === "open" && isLookedUp ? Math.min(untilClose, VOTING_CHECK_MS) : WAITING_CHECK_MS;
  return wait + 500 + Math.random() * 2500; // So that a crowd does not ask all at once.
}

/**
 * Sends `tell` the machine's events until `signal` ends it. The link is looked up at first and at each change
 * of phase. A slow look-up does not hold the ballot back, unless it decides the fate of a vote that was `sent`.
 */
export async function follow({ token, sent }, tell, signal) {
  let lookedUpIn = null;
  while (!signal.aborted) {
    const election = await readElection(signal, () => tell("lose_contact"));
    if (signal.aborted) return;
    const situation = `${election.id} ${election.phase}`;
    if (situation === lookedUpIn) {
      tell("learn", { election });
    } else {
      tell("learn", { election, standing: null });
      const slow = setTimeout(() => sent || tell("learn", { standing: "unknown" }), LOOK_UP_WAIT_MS);
      const link = await lookUp({ token });
      clearTimeout(slow);
      tell("learn", link);
      lookedUpIn = link.standing === "unknown" ? null : situation;
    }
    if (lookedUpIn && FINAL_PHASES.includes(election.phase)) return;
    await pause(untilNextCheck(election, Boolean(lookedUpIn)));
  }
}
