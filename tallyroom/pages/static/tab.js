// What this tab remembers, and what its address and history may open.
//
// A device may be shared, so Back must never lead to an earlier voter's ballot or receipt. Opening a link
// therefore begins a visit, which replaces the one before. The token moves from the address into the visit,
// and entries of the history hold only the visit's id. An entry with any other id opens nothing.

const STORAGE_KEY = "tallyroom-ballot";
const TOKEN = /vt\.[\w-]+\.[0-9a-f]{32}/;
const CHECKER_ADDRESS = /^#receipt\b/;

/**
 * visit: `{id, token, sent}`, or `{id, outcome}` once its vote is recorded, with the token only if it has votes left.
 * vote: the one that is cast and not yet answered (casting.js), whichever visit it came from.
 */
export const tab = { visit: null, vote: null };

// Storage can be full or forbidden. Voting works without it, but the link must be opened again after a reload.
export function remember(changes) {
  Object.assign(tab, changes);
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(tab));
  } catch {}
}

/** Another page in this tab may have begun a later visit since this one last ran. */
export function recall() {
  Object.assign(tab, { visit: null, vote: null });
  try {
    Object.assign(tab, JSON.parse(sessionStorage.getItem(STORAGE_KEY)));
  } catch {}
}

/** Not crypto.randomUUID, which plain-http origins lack. */
export function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Mail programs escape a link, wrap it over lines, and add punctuation or a query to it. */
function tokenIn(address) {
  const plain = address.replace(/%([0-9a-f]{2})/gi, (escape, hex) => String.fromCharCode(parseInt(hex, 16)));
  return TOKEN.exec(plain.replace(/\s/g, ""))?.[0] ?? null;
}

/**
 * Takes any link out of the address, and gives what this entry of the history is for: "ballot", "review",
 * "checker" or "nothing". `byHistory` says that Back or Forward led here. Such an entry still holds its link
 * only if the scripts failed to load when it was opened.
 */
export function enter(byHistory) {
  const isChecker = CHECKER_ADDRESS.test(location.hash);
  const token = tokenIn(location.search + location.hash);
  const isLink = Boolean(token || location.hash) && !isChecker;
  if (isLink && !byHistory) {
    const sent = tab.visit?.token === token && tab.visit.sent;
    remember({ visit: { id: randomId(), token, sent } });
    history.replaceState({ visit: tab.visit.id }, "", location.pathname);
    return "ballot";
  }
  if (isChecker && !history.state) history.replaceState({ visit: tab.visit?.id }, "");
  const isCurrent = Boolean(history.state) && history.state.visit === tab.visit?.id;
  if (!isCurrent) history.replaceState(null, "", location.pathname + (isChecker ? "#receipt" : ""));
  if (isChecker) return "checker";
  if (!isCurrent) return "nothing";
  return history.state.review ? "review" : "ballot";
}

/** Gives the review an entry of its own, so that Back leads to this voter's first step. */
export function enterReview() {
  if (!history.state?.review) history.pushState({ visit: tab.visit.id, review: true }, "");
}
