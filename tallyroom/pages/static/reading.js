// Keeps one document that is not on the board up with it, at a bounded rate.

import { ask, pause } from "./network.js";

export class Reading {
  answer = null;
  failed = false;
  #isBehind = () => false;
  #busy = false;

  constructor(path, onAnswer, pauseMs = 3000) {
    Object.assign(this, { path, onAnswer, pauseMs });
  }

  /** Answers are cached on the way, so one request after a change may not bring it. */
  async catchUp(isBehind) {
    this.#isBehind = isBehind;
    if (this.#busy) return;
    this.#busy = true;
    while (this.#isBehind(this.answer)) {
      const { status, body } = await ask(this.path, { cache: "no-cache" });
      this.failed = status !== 200;
      if (!this.failed) this.answer = body;
      this.onAnswer();
      await pause(this.pauseMs);
    }
    this.#busy = false;
  }

  /** A late answer then reaches nobody. */
  end() {
    this.#isBehind = () => false;
    this.onAnswer = () => {};
  }
}

/** Gives a reading of `path`, which is `old` if that is one already. With no path it gives null. */
export function reading(old, path, onAnswer) {
  if (old?.path === path) return old;
  old?.end();
  return path ? new Reading(path, onAnswer) : null;
}

/** Whether an answer of the results routes has figures, and of the board's own election. */
export const isOfBoard = (answer, board) => answer?.election_id === board.election_id && !answer.embargoed;

/** Whether it is also of the board's count, in which its area has `total` ballots. */
export const isCurrent = (answer, board, total) =>
  isOfBoard(answer, board) && answer.total === total && answer.final === board.final;
