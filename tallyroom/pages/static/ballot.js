// The ballot page: open the link, choose, confirm, get a receipt.
// This file joins the state machine (machine.js) to the voter, the browser's history and the server.

import { cast, newVote, standingOf } from "./casting.js";
import { markedChoices, showWhatIsMissing } from "./choices.js";
import { byId } from "./dom.js";
import { follow, readElection } from "./following.js";
import { isFollowing, isRecorded, isVoting, next } from "./machine.js";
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
    remember({ visit: { id: tab.visit.id, receipt: state.receipt, outcome: state.name } });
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
  if (atBallot && visit.token && !vote) {
    const { tell, signal } = startOver({ name: "opening", ...factsOf(visit) });
    return follow(visit, tell, signal);
  }
  if (vote) {
    send({ isOwn: atBallot && vote.token === visit.token, inDoubt: true });
  } else if (atBallot) {
    startOver({ name: visit.outcome ?? "bad_credential", receipt: visit.receipt });
  } else {
    startOver({ name: place === "checker" ? "checking" : "no_link" });
    if (place === "checker") openChecker(location.hash);
  }
  readElection(work.signal).then((election) => election && showElection(election));
}

/** Sees the tab's unanswered vote through. If it is not this visit's own, the visit waits for it. */
async function send({ isOwn, inDoubt }) {
  const { vote } = tab;
  const facts = factsOf({ token: vote.token, sent: true });
  const { tell, signal } = startOver(isOwn ? { name: "sending", ...facts } : { name: "waiting" });
  const answer = await cast(vote, { inDoubt, signal, onDelay: () => tell("delay") });
  if (signal.aborted) return; // The vote is still remembered, and the next `open` sends it on.
  remember({ vote: null, visit: vote.token === tab.visit.token ? { ...tab.visit, sent: true } : tab.visit });
  const recorded = isRecorded({ name: answer.status });
  if (recorded) otherTabs.postMessage(facts.receipt);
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

byId("choose").addEventListener("change", () => dispatch("mark", markedChoices()));
byId("choose").addEventListener("submit", (event) => {
  event.preventDefault();
  dispatch("review");
  if (state.name === "reviewing") enterReview();
  else showWhatIsMissing();
});
byId("change").addEventListener("click", () => {
  if (state.name !== "reviewing") return;
  dispatch("change");
  history.back();
});
byId("cast").addEventListener("click", () => {
  if (state.name !== "reviewing") return;
  remember({ vote: newVote(tab.visit.token, state.choices) });
  send({ isOwn: true, inDoubt: false });
});
byId("again").addEventListener("click", () => open(enter(false)));
byId("print").addEventListener("click", () => print());
guardAgainstRepeatedPresses();

// The same link may vote in another tab, or on another device while this tab is hidden.
otherTabs.addEventListener("message", ({ data: receipt }) => {
  if (receipt === state.receipt) dispatch("learn", { standing: "voted" });
});
document.addEventListener("visibilitychange", async () => {
  const { signal } = work;
  if (document.hidden || !isVoting(state)) return;
  const standing = await standingOf(tab.visit.token);
  if (standing === "voted" && !signal.aborted) dispatch("learn", { standing });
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
