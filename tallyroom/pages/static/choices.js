// Draws the voter's contests, to mark and to review. The rules are in marking.js.

import { byId, html, onClick, show } from "./dom.js";
import { counted, ordinal, threshold } from "./format.js";
import { choiceIn, faultOn, isRanked, isTouched, isWriteIn, nameOn, picksAllowed, writeInLine } from "./marking.js";

const form = byId("candidates");

function instruction(contest) {
  const most = picksAllowed(contest);
  if (contest.method === "measure") return "Choose one answer";
  if (most === 1) return "Choose one candidate";
  return `${isRanked(contest) ? "Rank" : "Choose"} up to ${most} candidates`;
}

function advice(contest) {
  if (contest.method === "measure") return `It passes with ${threshold(contest)} of the votes for and against.`;
  if (!isRanked(contest) || picksAllowed(contest) === 1) return null;
  return "Choose your favourite first, then your second choice, and so on. You can change the order below the list.";
}

const person = ({ name, party }) =>
  html(
    "span",
    { class: "person" },
    html("strong", { dir: "auto" }, name),
    party && html("bdi", { class: "quiet" }, party),
  );

const picked = (contest, choice, pick) =>
  isWriteIn(pick)
    ? { name: nameOn(choice, pick) || "Write-in", party: "Write-in" }
    : contest.candidates.find(({ id }) => id === pick);

const control = (type, act, checked, more) =>
  html("input", { type, "data-act": act, checked: checked ? "" : null, ...more });

function option(contest, choice, candidate) {
  const [pick, most] = [candidate.id, picksAllowed(contest)];
  const rank = choice.picks.indexOf(pick) + 1;
  const input = control(most > 1 ? "checkbox" : "radio", "pick", rank, { name: `in ${contest.id}`, value: pick });
  const badge = rank > 0 && isRanked(contest) && html("span", { class: "rank" }, `${ordinal(rank)} choice`);
  return html(
    "div",
    { "data-key": pick },
    html("label", { class: "option" }, input, person(candidate), badge),
    rank > 0 && isWriteIn(pick) && nameBox(contest, choice, pick),
    choice.refused === pick &&
      html("p", { class: "problem", role: "alert" }, `You have chosen ${most} already. Take one away first.`),
  );
}

function nameBox(contest, choice, line) {
  const [typed, fault] = [choice.names[line], faultOn(contest, choice, line)];
  const box = { value: typed, "data-pick": line, "aria-invalid": Boolean(fault), dir: "auto", spellcheck: false };
  return html(
    "div",
    { class: "write-in" },
    html("label", {}, "Name of your candidate", control("text", "name", false, box)),
    html("p", { class: "problem", role: "status" }, typed !== undefined && fault),
  );
}

/** One for each seat, but only one more than the voter has come to. A ranking takes a single write-in. */
function writeInLines(contest, { picks }) {
  const lines = Array.from({ length: contest.write_ins ? contest.seats : 0 }, (_, index) => writeInLine(index + 1));
  const shown = lines.slice(0, lines.findLastIndex((line) => picks.includes(line)) + 2);
  return shown.map((id, index) => ({
    id,
    name: index ? `Write-in ${index + 1}` : "Write-in",
    party: "Someone who is not listed",
  }));
}

/** It is below the list, so that nothing moves under the voter's finger as it grows. */
function ranking(contest, choice) {
  const place = (pick, index) => {
    const { name } = picked(contest, choice, pick);
    // Not `disabled`, which would take the focus from a voter who has just moved someone to the top.
    const mover = (act, sign, isAtEnd) =>
      html(
        "button",
        { type: "button", "data-act": act, value: pick, "aria-label": `Move ${name} ${act}`, "aria-disabled": isAtEnd },
        sign,
      );
    return html(
      "li",
      { "data-key": pick },
      html("span", {}, html("strong", {}, ordinal(index + 1)), " ", html("bdi", {}, name)),
      mover("up", "↑", index === 0),
      mover("down", "↓", index === choice.picks.length - 1),
    );
  };
  return html("ol", { class: "ranking", "aria-label": "Your ranking", "aria-live": "polite" }, choice.picks.map(place));
}

function contestToMark(contest, choice, { heading, position }) {
  const most = picksAllowed(contest);
  return html(
    "fieldset",
    { "data-key": contest.id, "aria-labelledby": heading ? null : "choose-title" },
    heading &&
      html("legend", {}, position && html("span", { class: "step" }, position), html("h3", { dir: "auto" }, heading)),
    html(
      "div",
      { class: "about" },
      contest.text && html("p", { class: "text", dir: "auto" }, contest.text),
      position && html("p", {}, html("strong", {}, instruction(contest))),
      advice(contest) && html("p", { class: "quiet" }, advice(contest)),
    ),
    [...contest.candidates, ...writeInLines(contest, choice)].map((candidate) => option(contest, choice, candidate)),
    html(
      "div",
      { "data-key": "the foot" },
      most > 1 && html("p", { class: "quiet", "aria-live": "polite" }, `${choice.picks.length} of ${most} chosen`),
      most > 1 && isRanked(contest) && ranking(contest, choice),
      html("label", { class: "blank" }, control("checkbox", "blank", choice.blank), "Leave this contest blank"),
    ),
  );
}

function contestToReview(contest, choice, { heading, position }) {
  const { picks, blank } = choice;
  const unused = isRanked(contest) || !picks.length ? 0 : contest.seats - picks.length;
  const line = (pick, index) =>
    html(
      "li",
      {},
      isRanked(contest) && html("span", { class: "rank" }, ordinal(index + 1)),
      person(picked(contest, choice, pick)),
    );
  return html(
    "div",
    { class: "card", "data-key": contest.id },
    heading && html("h3", { dir: "auto" }, heading),
    picks.length > 0 && html("ol", {}, picks.map(line)),
    blank && html("p", {}, html("strong", {}, "Left blank")),
    !isTouched(choice) && html("p", { class: "unmarked" }, "Nothing chosen: this contest will be left blank."),
    unused > 0 && html("p", { class: "quiet" }, `You may choose ${unused} more.`),
    position && html("button", { type: "button", value: contest.id, "aria-label": `Change ${heading}` }, "Change"),
  );
}

export function showChoices({ election, contests, choices }) {
  const several = contests.length > 1;
  const each = (draw) =>
    contests.map((contest, index) =>
      draw(contest, choiceIn(choices, contest), {
        heading: (several || contest.name !== election.name) && contest.name,
        position: several && `${index + 1} of ${contests.length}`,
      }),
    );
  const untouched = contests.filter((contest) => !isTouched(choiceIn(choices, contest))).length;
  const plural = several || picksAllowed(contests[0]) > 1 ? "s" : "";
  show(byId("choose-title"), several ? `Your ballot has ${contests.length} contests` : instruction(contests[0]));
  show(byId("review"), `Review my choice${plural}`);
  show(byId("change"), `Change my choice${plural}`);
  show(form, each(contestToMark));
  // A browser stops heeding the attribute once the voter has touched the control.
  for (const input of form.querySelectorAll("input")) input.checked = input.defaultChecked;
  const isBegun = untouched < contests.length;
  show(byId("chosen"), isBegun && each(contestToReview));
  show(byId("untouched"), isBegun && untouched > 0 && `You have chosen nothing in ${counted(untouched, "contest")}.`);
  if (isBegun) show(byId("no-choice"));
}

/** Leaves no trace of them on the page. */
export function clearChoices() {
  for (const id of ["candidates", "chosen", "untouched", "no-choice"]) show(byId(id));
}

/** Tells `action` of each use of a control, in the form that `marked` takes. */
export function onMark(action) {
  const report = (element) => {
    const { dataset, value } = element;
    action({
      contest: element.closest("fieldset").dataset.key,
      act: dataset.act,
      pick: dataset.pick ?? value,
      text: value,
    });
  };
  form.addEventListener("input", ({ target }) => report(target));
  onClick(form, "button", report);
}

function bringIntoView(input, what = input) {
  input?.focus({ preventScroll: true });
  what?.scrollIntoView({ block: "center" });
}

export function showWhatIsMissing({ contests }) {
  const box = form.querySelector('[aria-invalid="true"]');
  if (box) {
    box.dispatchEvent(new Event("input", { bubbles: true })); // A box says nothing of its fault until it is used.
    return bringIntoView(box);
  }
  const isOneRace = contests.length === 1 && contests[0].method !== "measure";
  show(
    byId("no-choice"),
    isOneRace ? "Choose a candidate first." : "Make a choice first, or tick “Leave this contest blank”.",
  );
  bringIntoView(form.querySelector("input"), byId("no-choice"));
}

/** For a voter who comes back to a long ballot: the mark in that contest, or else the first of all. */
export function showMark(contestId) {
  const contest = [...form.children].find(({ dataset }) => dataset.key === contestId);
  bringIntoView((contest ?? form).querySelector(":checked") ?? contest?.querySelector("input"));
}
