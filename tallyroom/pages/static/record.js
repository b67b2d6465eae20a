// What an observer keeps: the checkpoint, and the public log.

import { byId, html, show } from "./dom.js";
import { capitalised, moment, number } from "./format.js";
import { Reading } from "./reading.js";

const LOG_PAUSE_MS = 30_000;
const SHOWN_AT_FIRST = 8;

export class PublicRecord {
  #board = null;
  #log = null;
  #askedAt = null; // The checkpoint when the log was last asked for.
  #expanded = false;

  constructor() {
    byId("copy").addEventListener("click", () => this.#copy());
    byId("whole-log").addEventListener("click", () => {
      this.#expanded = !this.#expanded;
      this.#drawLog();
    });
  }

  /**
   * The checkpoint changes with the log, but also with every fold. So the log is read at once only if the fold
   * cannot be the cause or the phase is new, and otherwise after a pause.
   */
  show(board, continues) {
    const before = this.#board;
    this.#board = board;
    byId("checkpoint-part").hidden = !board.checkpoint;
    // In short pieces, so that it wraps on a phone and is still copied as one line.
    show(
      byId("checkpoint"),
      board.checkpoint?.match(/.{1,8}/g).map((piece) => [piece, html("wbr")]),
    );
    const isLogNew = board.checkpoint !== before?.checkpoint && board.turnout.epoch === before?.turnout.epoch;
    if (!continues || isLogNew || board.phase !== before.phase) {
      const last = continues ? this.#log.answer : null;
      this.#log?.end();
      this.#log = Object.assign(new Reading("v1/log", () => this.#drawLog(), LOG_PAUSE_MS), { answer: last });
      this.#askedAt = undefined;
      this.#drawLog();
    }
    this.#log.catchUp(() => {
      const isBehind = this.#log.failed || this.#askedAt !== this.#board.checkpoint;
      this.#askedAt = this.#board.checkpoint;
      return isBehind;
    });
  }

  #drawLog() {
    const { answer, failed } = this.#log;
    const entries = [...(answer?.log ?? [])].reverse();
    const item = ({ at, act, detail }) =>
      html(
        "li",
        {},
        html("time", { class: "quiet", datetime: at }, moment(at, { seconds: true })),
        html("span", {}, html("strong", {}, capitalised(act.replaceAll("_", " "))), " ", html("bdi", {}, detail)),
      );
    show(byId("log"), entries.slice(0, this.#expanded ? Infinity : SHOWN_AT_FIRST).map(item));
    const empty = answer ? "Nothing is logged yet." : "Reading the log…";
    show(byId("log-note"), failed ? "The log cannot be read just now. Trying again…" : !entries.length && empty);
    byId("whole-log").hidden = entries.length <= SHOWN_AT_FIRST;
    show(byId("whole-log"), this.#expanded ? "Show fewer" : `Show all ${number(entries.length)} entries`);
  }

  /** A page on plain HTTP has no clipboard, and a browser may refuse it. */
  async #copy() {
    try {
      await navigator.clipboard.writeText(this.#board.checkpoint);
      show(byId("copied"), `Copied at ${moment(Date.now(), { seconds: true })}.`);
    } catch {
      getSelection().selectAllChildren(byId("checkpoint"));
      show(byId("copied"), "The checkpoint is selected. Copy it with your browser’s menu or keys.");
    }
  }
}
