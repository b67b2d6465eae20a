// Requests that always end, and the pauses between tries.

const ANSWER_WAIT_MS = 15_000;
const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 10_000;

/** Gives `{status, body}`. Status 0 stands for no answer, or a success that is not the gateway's JSON. */
export async function ask(path, options = {}) {
  const request = new AbortController();
  const timer = setTimeout(() => request.abort(), ANSWER_WAIT_MS);
  let response;
  try {
    response = await fetch(path, { ...options, signal: request.signal });
    return { status: response.status, body: (await response.json()) ?? {} };
  } catch {
    return { status: response && !response.ok ? response.status : 0, body: {} };
  } finally {
    clearTimeout(timer);
  }
}

/** Grows with each failure. It is random so that a crowd does not come back all at once. */
export const backoff = (failures) =>
  Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS) * (1 + Math.random() / 2);

/** Ends early when the network comes back. */
export function pause(milliseconds) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      removeEventListener("online", end);
      resolve();
    };
    const timer = setTimeout(end, milliseconds);
    addEventListener("online", end);
  });
}
