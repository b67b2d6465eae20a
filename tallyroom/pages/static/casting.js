// Sends one vote until its fate is known, and asks whether a link has voted.
// Every try has the same request id, so the server answers a repeat as it did the first.

import { ask, backoff, pause } from "./network.js";
import { randomId } from "./tab.js";

const TRYING_MS = 10 * 60_000;
const BUSY_STATUSES = [408, 429];

/** It keeps its page's address, since the tab may go on to another election under another path prefix. */
export const newVote = (token, choices, { allowed, remaining }) => ({
  token,
  allowed,
  remaining,
  page: location.origin + location.pathname,
  body: { choices, request_id: randomId() },
  until: Date.now() + TRYING_MS,
});

/** Gives the link's `standing` and, if that is known, its `remaining` and `contestIds` (see machine.js). */
export async function lookUp({ token, page = location.href }) {
  const { body } = await ask(new URL("v1/token", page), { headers: { Authorization: `Bearer ${token}` } });
  if (typeof body.voted !== "boolean") return { standing: body.status === "bad_credential" ? "invalid" : "unknown" };
  return { standing: body.voted ? "voted" : "usable", remaining: body.remaining, contestIds: body.contests };
}

/** Gives the answer that settles the vote, or null if it must be sent again. */
async function tryOnce(vote, inDoubt) {
  const { status, body } = await ask(new URL("v1/votes", vote.page), {
    method: "POST",
    headers: { Authorization: `Bearer ${vote.token}`, "Content-Type": "application/json" },
    body: JSON.stringify(vote.body),
  });
  // The gateway has looked for this voter's vote before it gives any of these.
  if (["accepted", "already_voted", "closed"].includes(body.status)) return body;
  if (status < 400 || status >= 500 || BUSY_STATUSES.includes(status)) return null;
  // Any other refusal says nothing of earlier tries, and a browser may have made one without telling us.
  const { standing, remaining } = await lookUp(vote);
  if (remaining < vote.remaining) return { status: "found", remaining };
  const isFromTheNetwork = typeof body.status !== "string" || body.status === "incomplete_body";
  return isFromTheNetwork || (inDoubt && standing === "unknown") ? null : body;
}

/**
 * Gives `{status, detail, remaining, inDoubt}`. The status is the server's word, "found" if only a look-up shows
 * the vote, or "unknown". `inDoubt`, as an option and in the result, says that an earlier try got no answer.
 */
export async function cast(vote, { inDoubt, onDelay, signal }) {
  for (let failures = 0; Date.now() < vote.until && !signal.aborted; failures++) {
    const answer = await tryOnce(vote, inDoubt);
    if (answer) return { ...answer, inDoubt };
    inDoubt = true;
    onDelay();
    await pause(backoff(failures));
  }
  const { remaining } = await lookUp(vote);
  return remaining < vote.remaining ? { status: "found", remaining, inDoubt } : { status: "unknown", inDoubt };
}
