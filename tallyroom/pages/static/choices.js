// The voter's choices: drawing them, reading them from the form, and showing them for review.
// They are one value, the fields of the vote's body. Only this file looks inside it.

import { byId, html, show } from "./dom.js";

const person = ({ name, party }) =>
  html(
    "span",
    { class: "person" },
    html("strong", { dir: "auto" }, name),
    party && html("bdi", { class: "quiet" }, party),
  );

const option = (candidate) =>
  html("label", {}, html("input", { type: "radio", name: "candidate", value: candidate.id }), person(candidate));

export function showChoices({ candidates }, choices) {
  const chosen = candidates.find(({ id }) => id === choices?.candidate);
  show(byId("candidates"), candidates.map(option));
  show(byId("chosen"), chosen && person(chosen));
  if (chosen) show(byId("no-choice"));
}

/** Leaves no trace of them on the page. */
export function clearChoices() {
  for (const id of ["candidates", "chosen", "no-choice"]) show(byId(id));
}

/** Null until the form holds enough to cast. */
export function markedChoices() {
  const candidate = new FormData(byId("choose")).get("candidate");
  return candidate === null ? null : { candidate };
}

export function showWhatIsMissing() {
  show(byId("no-choice"), "Choose a candidate first.");
  byId("candidates").querySelector("input").focus({ preventScroll: true });
  byId("no-choice").scrollIntoView({ block: "center" });
}

/** For a voter who comes back to a long list. */
export function showMark() {
  const mark = byId("candidates").querySelector(":checked");
  mark?.focus({ preventScroll: true });
  mark?.scrollIntoView({ block: "center" });
}
