// What the results page's address says: `#NY`, `#contest=mayor`, or `#contest=mayor&place=NY`.

export function addressOf({ contest, place }) {
  if (contest) return `#${new URLSearchParams({ contest, ...(place && { place }) })}`;
  return place ? `#${encodeURIComponent(place)}` : location.pathname + location.search;
}

export function addressed() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const contest = parts.get("contest");
  return { contest, place: contest === null ? [...parts.keys()][0] : parts.get("place") };
}
