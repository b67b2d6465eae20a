// Follows the board: by its stream when that works, and by polling when it does not.

import { ask, backoff, pause } from "./network.js";

const SILENCE_MS = 25_000; // The server sends a heartbeat every 10 s.
const OLDER_BOARD_WAIT_MS = 3000;

/** Never ends. `onBoard` is given each board with its election. `onConnection` is told "live", "polling" or "lost". */
export async function followBoard(onBoard, onConnection) {
  let election = null;
  const deliver = inOrder(
    (board, continues) => board.election_id === election?.id && onBoard(board, election, continues),
  );
  let failures = 0;
  for (;;) {
    await visible();
    const { status, body } = await ask("v1/results", { cache: "no-cache" });
    if (body.turnout && body.election_id !== election?.id)
      election = (await ask("v1/election", { cache: "no-cache" })).body;
    if (status === 200 && body.turnout && body.election_id === election.id) {
      deliver(body);
      onConnection("polling");
      const streamed = await readStream((board) => {
        if (board.election_id !== election.id) throw new Error("it is of another election");
        failures = 0;
        deliver(board);
        onConnection("live");
      });
      if (document.hidden) continue;
      if (streamed) onConnection("lost");
    } else {
      onConnection("lost");
    }
    await pause(backoff(failures++));
  }
}

/**
 * Tells `onBoard` whether each board continues the one before, or is from another store.
 * An older board may come from a cache or gateway that lags, and then a newer one soon follows.
 * If none does, the server is serving a backup, and the older board is the truth.
 */
function inOrder(onBoard) {
  let shown = null;
  let older = null;
  let timer = null;
  const accept = (board, continues) => {
    clearTimeout(timer);
    timer = null;
    shown = board;
    onBoard(board, continues);
  };
  return (board) => {
    if (board.election_id !== shown?.election_id) return accept(board, false);
    if (board.turnout.at >= shown.turnout.at) return accept(board, true);
    older = board;
    timer ??= setTimeout(() => accept(older, false), OLDER_BOARD_WAIT_MS);
  };
}

async function visible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/** Tells whether any board came. It uses fetch because EventSource hides heartbeats. */
async function readStream(onBoard) {
  const stream = new AbortController();
  const end = () => stream.abort();
  // A browser has six connections to a host: hidden tabs must not use them up.
  document.addEventListener("visibilitychange", () => document.hidden && end(), { signal: stream.signal });
  addEventListener("offline", end, { signal: stream.signal });
  let watchdog = setTimeout(end, SILENCE_MS);
  let streamed = false;
  try {
    const response = await fetch("v1/results/stream", { cache: "no-store", signal: stream.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    while (response.ok) {
      const { done, value } = await reader.read();
      if (done) break;
      clearTimeout(watchdog);
      watchdog = setTimeout(end, SILENCE_MS);
      const events = (unfinished + value).split("\n\n");
      unfinished = events.pop();
      const latest = events.findLast((event) => event.startsWith("data:"));
      if (latest) {
        onBoard(JSON.parse(latest.slice("data:".length)));
        streamed = true;
      }
    }
  } catch (error) {
    if (!stream.signal.aborted) console.warn("The results stream ended:", error);
  } finally {
    clearTimeout(watchdog);
    end();
  }
  return streamed;
}
