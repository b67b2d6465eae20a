// Receipts: finding the one in a token, and the form that checks one.

import { byId, show } from "./dom.js";
import { ask } from "./network.js";

const RECEIPT = /^[0-9a-f]{32}$/;
const RECEIPT_LINK = /(?:#|%23)receipt(?:=|%3d)([0-9a-f]*)/;
const VERDICTS = {
  checking: ["", "Checking…"],
  recorded: ["good", "A vote with this receipt is recorded."],
  missing: ["problem", "No vote with this receipt is recorded. Check that you typed it correctly."],
  malformed: ["problem", "A receipt has 32 characters: digits, and the letters a to f."],
  unknown: ["", "The receipt cannot be checked just now. Try again in a moment."],
};

/** A token's payload begins with its voter's receipt (ingest/credentials/signing.py). Null if it is no token. */
export function receiptIn(token) {
  const [, payload] = token.split(".");
  try {
    const [receipt] = atob(payload.replaceAll("-", "+").replaceAll("_", "/")).split("#");
    return RECEIPT.test(receipt) ? receipt : null;
  } catch {
    return null;
  }
}

/** Gives "recorded", "missing" or "unknown". */
async function lookUp(receipt) {
  const { body } = await ask("v1/receipts", {
    method: "POST", // Proxies log addresses, and would tie a receipt in one to the voter's device.
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ receipt }),
  });
  if (body.status === "recorded") return "recorded";
  return body.status === "not_found" ? "missing" : "unknown";
}

function showVerdict(name) {
  const [tone, text] = VERDICTS[name] ?? ["", ""];
  byId("verdict").className = tone;
  show(byId("verdict"), text || null);
}

async function check() {
  const typed = byId("typed-receipt").value;
  const plain = typed.replace(/[\s-]/g, "").toLowerCase();
  const receipt = RECEIPT_LINK.exec(plain)?.[1] ?? plain;
  showVerdict("checking");
  const verdict = RECEIPT.test(receipt) ? await lookUp(receipt) : "malformed";
  if (byId("typed-receipt").value === typed) showVerdict(verdict);
}

export function clearChecker() {
  byId("typed-receipt").value = "";
  showVerdict(null);
}

/** Checks at once the receipt that `fragment` holds, if any. */
export function openChecker(fragment) {
  clearChecker();
  const receipt = RECEIPT_LINK.exec(fragment.toLowerCase())?.[1];
  if (!receipt) return;
  byId("typed-receipt").value = receipt;
  check();
}

byId("typed-receipt").addEventListener("input", () => showVerdict(null));
byId("check").addEventListener("submit", (event) => {
  event.preventDefault();
  check();
});
