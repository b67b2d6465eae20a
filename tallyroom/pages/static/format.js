// Numbers, times and lists as text. Shares are not here: the server rounds them, once.

const NUMBERS = new Intl.NumberFormat("en-US");
const SHORT_NUMBERS = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const LISTS = new Intl.ListFormat("en-US");
const ORDINALS = new Intl.PluralRules("en-US", { type: "ordinal" });
const ORDINAL_ENDINGS = { one: "st", two: "nd", few: "rd", other: "th" };
const DAY = { month: "short", day: "numeric" };
const MINUTE = { hour: "numeric", minute: "2-digit" };

export const number = (value) => NUMBERS.format(value);
export const shortNumber = (value) => SHORT_NUMBERS.format(value);
export const counted = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const points = (share) => share.replace("%", "\u00a0pts");
export const ordinal = (value) => `${value}${ORDINAL_ENDINGS[ORDINALS.select(value)]}`;
export const threshold = ({ passes_with: share }) => (share ? `at least ${share}` : "more than half");
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const aOrAn = (noun) => `${/^[aeio]/.test(noun) ? "an" : "a"} ${noun}`;
export const alphabetically = new Intl.Collator("en-US", { numeric: true }).compare;

/** Keeps a right-to-left name from reordering the sentence around it. */
export const isolated = (name) => (/[^\u0000-\u058f]/.test(name) ? `\u2068${name}\u2069` : name);

export function listed(names, most = 4) {
  if (names.length <= most) return LISTS.format(names.map(isolated));
  const named = names.slice(0, most - 1).map(isolated);
  return LISTS.format([...named, `${number(names.length - named.length)} others`]);
}

/** In the reader's zone, which it names. */
export const moment = (time, { seconds = false } = {}) =>
  new Date(time).toLocaleString("en-US", {
    ...DAY,
    year: "numeric",
    ...MINUTE,
    second: seconds ? "2-digit" : undefined,
    timeZoneName: "short",
  });

export const clock = (time, { day, seconds }) =>
  new Date(time).toLocaleString("en-US", {
    ...(day && DAY),
    ...MINUTE,
    second: seconds ? "2-digit" : undefined,
  });

const ABBREVIATIONS = new Map(Object.entries({ saint: "st", sainte: "ste", fort: "ft", mount: "mt" }));

/** The words of a name without case, accents or punctuation. */
const plainWords = (text) =>
  text
    .toLowerCase()
    .normalize("NFD")
    .replace(/\p{M}|['`\u00b4\u02bb\u02bc\u2018\u2019\u2032]/gu, "")
    .split(/[-.,\u2010-\u2015\s]+/);

/**
 * For searching: two spellings that ballotbox/election/towns.py takes as one town have the same first form.
 * The second is as spelled, so that "Fort Lee" is found while the reader has only typed "for".
 */
export function searchForms(text) {
  const words = plainWords(text);
  return [words.map((word) => ABBREVIATIONS.get(word) ?? word).join(""), words.join("")];
}
