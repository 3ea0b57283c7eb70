// Finds the frame that can stand for a link until Python has answered.

const menusFrames = new Map(); // By file, the frame's JSON.
let isFetchingFrames = false;

// A link's keys in a fixed order, without the step, which the player alone can change.
function keysOf(query) {
  const keys = new URLSearchParams(query);
  keys.delete("t");
  keys.sort();
  return keys.toString();
}

// A link's step is laid over any frame, but one made for a step cannot stand for a link without.
const hasStep = (query) => new URLSearchParams(query).has("t");

// The frame that the build made for this link, or that an earlier visit kept. There may be none.
async function openingFor({ open, query }, record) {
  const keys = new URLSearchParams(query);
  // A link to a lesson that names no part opens at the student's own.
  const { place } = record.progressIn(keys.get("lesson"));
  if (open === "lessons" && place > 1 && !["step", "embed", "present"].some((key) => keys.has(key)))
    keys.set("step", place);
  const fits = (built) => keysOf(built) === keysOf(keys) && (hasStep(query) || !hasStep(built));
  const [, , file] = SITE.openings.find(([page, built]) => page === open && fits(built)) ?? [];
  if (menusFrames.has(file)) return JSON.parse(menusFrames.get(file));
  return (
    await (file ? fetch(new URL(file, ASSETS)) : keptView(open, query).catch(() => undefined))
  )?.json();
}

// With its frame at hand, a page of the menu opens as fast as the browser can draw it.
async function fetchMenusFrames() {
  if (isFetchingFrames) return;
  isFetchingFrames = true;
  for (const [, , file] of SITE.openings.filter(([, query]) => !query)) {
    const response = await fetch(new URL(file, ASSETS)).catch(() => undefined);
    if (response?.ok) menusFrames.set(file, await response.text());
  }
}
