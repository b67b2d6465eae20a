// The ballot page: open the link, choose, confirm, get a receipt.
// This file joins the state machine (machine.js) to the voter, the browser's history and the server.

import { cast, lookUp, newVote } from "./casting.js";
import { onMark, showWhatIsMissing } from "./choices.js";
import { byId, onClick } from "./dom.js";
import { follow, readElection } from "./following.js";
import { isFollowing, isRecorded, isVoting, next } from "./machine.js";
import { asSent } from "./marking.js";
import { guardAgainstRepeatedPresses } from "./presses.js";
import { openChecker, receiptIn } from "./receipts.js";
import { draw, showElection } from "./screens.js";
import { enter, enterReview, recall, remember, tab } from "./tab.js";

const otherTabs = new BroadcastChannel("tallyroom-voted");
let state = { name: "opening" };
let work = new AbortController();

function become(newState) {
  const before = state;
  state = newState;
  if (isFollowing(before) && !isFollowing(state)) work.abort();
  if (isRecorded(state) && tab.visit.token) {
    const [{ id, token }, { name, receipt, allowed, remaining }] = [tab.visit, state];
    remember({ visit: { id, token: remaining ? token : null, outcome: { name, receipt, allowed, remaining } } });
  }
  window.onbeforeunload = tab.vote && ((event) => event.preventDefault()); // The browser asks before leaving.
  draw(state, before);
}

const dispatch = (event, value) => become(next(state, event, value));

/** Ends what the page was waiting for, so that a late answer about one voter can never reach the next. */
function newWork() {
  work.abort();
  const { signal } = (work = new AbortController());
  return { signal, tell: (event, value) => signal.aborted || dispatch(event, value) };
}

/** Drops the whole state, choices included, and begins again from `first`. */
function startOver(first) {
  work.abort();
  become(first);
  return newWork();
}

const factsOf = ({ token, sent }) => ({ receipt: receiptIn(token), sent });

function open(place) {
  const { visit, vote } = tab;
  const atBallot = place === "ballot" || place === "review";
  if (atBallot && visit.token && !visit.outcome && !vote) {
    const { tell, signal } = startOver({ name: "opening", ...factsOf(visit) });
    return follow(visit, tell, signal);
  }
  if (vote) {
    send({ isOwn: atBallot && vote.token === visit.token, inDoubt: true });
  } else if (atBallot) {
    startOver(visit.outcome ?? { name: "bad_credential" });
  } else {
    startOver({ name: place === "checker" ? "checking" : "no_link" });
    if (place === "checker") openChecker(location.hash);
  }
  readElection(work.signal).then((election) => election && showElection(election));
}

/** Sees the tab's unanswered vote through. If it is not this visit's own, the visit waits for it. */
async function send({ isOwn, inDoubt }) {
  const { vote } = tab;
  const { token, allowed, remaining: sent } = vote;
  const facts = { ...factsOf({ token, sent }), allowed };
  const { tell, signal } = startOver(isOwn ? { name: "sending", ...facts } : { name: "waiting" });
  const answer = await cast(vote, { inDoubt, signal, onDelay: () => tell("delay") });
  if (signal.aborted) return; // The vote is still remembered, and the next `open` sends it on.
  remember({ vote: null, visit: token === tab.visit.token ? { ...tab.visit, sent } : tab.visit });
  const recorded = isRecorded({ name: answer.status });
  if (recorded) otherTabs.postMessage({ receipt: facts.receipt, remaining: answer.remaining ?? 0 });
  if (!isOwn) return recorded ? open(enter(false)) : tell("answer_for_another");
  tell("answer", answer);
  if (isFollowing(state)) follow(tab.visit, tell, signal);
}

function arrive(byHistory) {
  const { visit } = tab;
  const place = enter(byHistory);
  const event = { ballot: "change", review: "review" }[place];
  if (event && isVoting(state) && visit === tab.visit) dispatch(event);
  else open(place);
}

function changeChoice(contestId) {
  if (state.name !== "reviewing") return;
  dispatch("change", contestId);
  history.back();
}

/** A vote that the link has cast somewhere else ends whatever was being marked here. */
function learnOfVote(remaining) {
  if (!remaining) dispatch("learn", { standing: "voted", remaining });
  else if (isVoting(state) && remaining < state.remaining) open(enter(false));
}

onMark((use) => dispatch("mark", use));
byId("choose").addEventListener("submit", (event) => {
  event.preventDefault();
  dispatch("review");
  if (state.name === "reviewing") enterReview();
  else showWhatIsMissing(state);
});
byId("change").addEventListener("click", () => changeChoice());
onClick(byId("chosen"), "button", (button) => changeChoice(button.value));
byId("cast").addEventListener("click", () => {
  if (state.name !== "reviewing") return;
  const { choices, allowed, remaining = allowed } = state;
  remember({ vote: newVote(tab.visit.token, asSent(choices), { allowed, remaining }) });
  send({ isOwn: true, inDoubt: false });
});
byId("again").addEventListener("click", () => open(enter(false)));
byId("vote-again").addEventListener("click", () => {
  remember({ visit: { id: tab.visit.id, token: tab.visit.token } });
  open(enter(false));
});
byId("print").addEventListener("click", () => print());
guardAgainstRepeatedPresses();

// The same link may vote in another tab, or on another device while this tab is hidden.
otherTabs.addEventListener("message", ({ data: { receipt, remaining } }) => {
  if (receipt === state.receipt) learnOfVote(remaining);
});
document.addEventListener("visibilitychange", async () => {
  const { signal } = work;
  if (document.hidden || !isVoting(state)) return;
  const { remaining } = await lookUp(tab.visit);
  if (remaining !== undefined && !signal.aborted) learnOfVote(remaining);
});

let traversing = false;
globalThis.navigation?.addEventListener("navigate", (event) => {
  traversing = event.navigationType === "traverse";
});
// A link that is opened over this page changes only the fragment, and fires this event as Back does.
addEventListener("popstate", () => arrive(traversing));
// The browser may keep a page that is left, and show it again as it was.
addEventListener("pagehide", () => startOver({ name: "opening" }));
addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  recall();
  arrive(true);
});

history.scrollRestoration = "manual"; // Each screen scrolls to what matters on it.
recall();
arrive(performance.getEntriesByType("navigation")[0]?.type === "back_forward");
