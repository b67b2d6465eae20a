// Draws the ballot's state. Three states have a screen of their own, and every other is a notice.

import { clearChoices, showChoices, showMark } from "./choices.js";
import { byId, html, show } from "./dom.js";
import { counted, moment } from "./format.js";
import { isRecorded, isVoting } from "./machine.js";
import { clearChecker } from "./receipts.js";

const SCREENS = { choosing: "choose", reviewing: "confirm", checking: "check" };
export const NOTICES = {
  opening: ["busy", "Opening your ballot", "One moment."],
  unreachable: ["busy", "The ballot cannot be reached", "Check your connection. This page keeps trying."],
  sending: ["busy", "Sending your vote", "Keep this page open."],
  resending: [
    "busy",
    "Still sending your vote",
    "No answer has come yet, so this page keeps trying. Keep it open. Your vote cannot be counted twice.",
  ],
  waiting: [
    "busy",
    "Please wait: an earlier vote is still sending",
    "A vote that was cast in this tab has had no answer yet. Keep this page open. It goes on by itself.",
  ],
  earlier_unconfirmed: [
    "bad",
    "The earlier vote is not confirmed",
    "Whoever voted in this tab before should open their own link again, to see whether their vote is recorded.",
  ],
  found: [
    "good",
    "Your vote is recorded",
    "Thank you for voting. If your link was also used somewhere else, the first vote stands.",
  ],
  accepted: ["good", "Your vote is recorded", "Thank you for voting. You can close this page."],
  unknown: [
    "plain",
    "Your vote is not confirmed yet",
    "It may or may not have arrived. Check again when you are connected: if it did not, you can vote then.",
  ],
  already_voted: [
    "plain",
    "You have already voted",
    "A vote is recorded for you, and the first vote stands. If you did not cast it, tell the election's organisers.",
  ],
  not_open: ["plain", "Voting has not opened yet", "Your ballot will appear here when it does."],
  closed: ["plain", "Voting has closed", "No vote is recorded for you, and no more votes can be cast."],
  closed_unchecked: [
    "plain",
    "Voting has closed",
    "Whether a vote is recorded for you cannot be checked just now. This page keeps trying.",
  ],
  too_late: ["bad", "Voting has closed", "Your vote did not arrive before the close, and was not recorded."],
  closed_in_doubt: [
    "bad",
    "Voting has closed",
    "No vote is recorded for you so far. An earlier try got no answer, so check again in a minute.",
  ],
  no_contests: [
    "plain",
    "There is nothing on your ballot",
    "No contest of this election is in your districts. If that seems wrong, tell the election's organisers.",
  ],
  no_link: [
    "plain",
    "Open your voting link to vote",
    "Each voter has a link of their own, from the election's organisers. Back never reopens an earlier link.",
  ],
  bad_credential: [
    "bad",
    "This voting link is not valid",
    "It may be cut short, replaced, or for another election. Open the whole of your newest link, or ask the organisers.",
  ],
  refused: ["bad", "Your vote was not recorded", "Tell the election's organisers what the server said:"],
  refused_in_doubt: [
    "bad",
    "No vote is recorded for you so far",
    "An earlier try got no answer, so check again in a minute. The last try was refused:",
  ],
};
/** Where a voter has several votes, the words above could deny an earlier one. These take their place. */
const OF_SEVERAL = {
  accepted: { text: "Thank you for voting." },
  found: {
    text: "Thank you for voting. If your link is also in use somewhere else, the latest vote may be from there.",
  },
  already_voted: { text: "If you did not cast them all, tell the election's organisers." },
  resending: {
    text: "No answer has come yet, so this page keeps trying. Keep it open. This uses only one of your votes.",
  },
  closed: { text: "No more votes can be cast." },
  closed_in_doubt: { text: "Your last vote is not recorded so far. A try got no answer, so check again in a minute." },
  refused_in_doubt: { title: "Your last vote is not recorded so far" },
};
const WORTH_CHECKING_AGAIN = [
  "unreachable",
  "unknown",
  "closed_unchecked",
  "closed_in_doubt",
  "too_late",
  "refused",
  "refused_in_doubt",
];
const SENDING = ["sending", "resending", "waiting"];

export function showElection({ name, rehearsal }) {
  document.title = `${rehearsal ? "Rehearsal: " : ""}${name}: ballot`;
  show(byId("election"), name);
  byId("rehearsal").hidden = !rehearsal;
}

function showNotice(state) {
  const { name, election, detail, allowed, remaining } = state;
  const [tone, usualTitle, usualText] = NOTICES[name];
  const { title = usualTitle, text = usualText } = (allowed > 1 && OF_SEVERAL[name]) || {};
  const isCounted = allowed > 1 && (isRecorded(state) || name === "closed");
  const used = isCounted && `You have cast ${allowed - remaining} of your ${allowed} votes.`;
  const hasMore = isRecorded(state) && remaining > 0;
  const opens = name === "not_open" && election?.opens_at;
  byId("notice-sign").className = tone;
  show(byId("notice-title"), title);
  show(byId("notice-text"), [opens && `It opens ${moment(opens)}.`, used, text, detail].filter(Boolean).join(" "));
  byId("next").hidden = !hasMore;
  show(byId("vote-again"), hasMore && `Cast another vote (${remaining} left)`);
  show(byId("again"), name === "earlier_unconfirmed" ? "Continue" : "Check again");
  byId("again").hidden = name !== "earlier_unconfirmed" && !WORTH_CHECKING_AGAIN.includes(name);
}

function showReceipt(receipt) {
  byId("receipt-card").hidden = !receipt;
  show(
    byId("receipt"),
    receipt?.match(/.{4}/g).map((group) => html("span", {}, group)),
  );
  byId("receipt-link").href = receipt ? `#receipt=${receipt}` : "#receipt";
  show(byId("checker-address"), `${location.origin}${location.pathname}#receipt`);
}

function showBallot(state) {
  const { election, allowed, remaining, sent } = state;
  showChoices(state);
  show(byId("allowance"), allowed > 1 && `You have ${counted(remaining, "vote")} left, of ${allowed}.`);
  show(
    byId("which-vote"),
    allowed > 1 ? `This is vote ${allowed - remaining + 1} of your ${allowed}.` : "You can vote only once.",
  );
  const again = allowed > 1 ? "Please choose again." : "Please choose again: you cannot be counted twice.";
  show(byId("not-recorded"), `Your earlier vote is not recorded. ${again}`);
  show(byId("closing"), election.closes_at && `Voting closes ${moment(election.closes_at)}.`);
  byId("not-recorded").hidden = !sent;
}

export function draw(state, before) {
  if (state.election) showElection(state.election);
  if (isVoting(state)) showBallot(state);
  else clearChoices();
  if (state.name in NOTICES) showNotice(state);
  if (state.name !== "checking") clearChecker();
  showReceipt(isRecorded(state) || (state.name === "closed" && state.remaining < state.allowed) ? state.receipt : null);
  byId("links").hidden = SENDING.includes(state.name); // Following one would interrupt the vote.

  const id = SCREENS[state.name] ?? "notice";
  for (const screen of document.querySelectorAll("main > [id]")) screen.hidden = screen.id !== id;
  if (state.name === before.name) return;
  const title = byId(id).querySelector("h2");
  title.blur(); // Notices share one title, and a screen reader must read it anew.
  scrollTo(0, 0);
  title.focus();
  if (state.name === "choosing") showMark(state.returnTo);
}
