// The view and the picks, in the address, so that they outlive a reload and can be sent to someone.

/** @import {Place} from "./map.js" */
/** @typedef {{connection: string | null, actor: string | null}} Picks */
/** @typedef {{world: string | null, picks: Picks, place: Place | null}} Bookmark */

const LARGEST_ID = 2n ** 64n - 1n;
const LARGEST_SPACE = 2 ** 32 - 1;
/** Positions are 32-bit floats, and the whole view has to be among them. */
const FURTHEST = 1e30;

/** Null if it is not one. No actor has the id 0, so that stands for any that is too large. @param {string} text */
export function actorId(text) {
  const digits = /^\s*(\d{1,20})\s*$/.exec(text)?.[1];
  return digits === undefined ? null : BigInt(digits) > LARGEST_ID ? "0" : digits;
}

/** The part after the dot may be left out. @param {string} text */
export const connectionId = (text) => /^\s*(\d{1,10}(?:\.\d{1,10})?)\s*$/.exec(text)?.[1] ?? null;

/** People edit addresses, so whatever makes no sense is left out. @returns {Bookmark} */
export function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const [x = NaN, y = NaN, scale = NaN, space = NaN] = fields.get("view")?.split("_").map(Number) ?? [];
  const isPlace = Math.hypot(x, y) < FURTHEST && scale > 0 && Number.isInteger(space) && space >= 0;
  return {
    world: fields.get("world"),
    picks: { connection: connectionId(fields.get("connection") ?? ""), actor: actorId(fields.get("actor") ?? "") },
    place: isPlace && space <= LARGEST_SPACE ? { x, y, scale, space, isFollowing: fields.has("follow") } : null,
  };
}

/** @param {Bookmark} bookmark */
export function writeAddress({ world, picks, place }) {
  const view = place && [place.x.toFixed(3), place.y.toFixed(3), place.scale.toPrecision(5), place.space].join("_");
  const fields = Object.entries({ world, view, ...picks, follow: place?.isFollowing ? "1" : null });
  const hash = `#${new URLSearchParams(fields.flatMap(([key, value]) => (value === null ? [] : [[key, value]])))}`;
  if (hash !== location.hash) history.replaceState(null, "", hash);
}

/** Loads the page anew, with nothing of the view or the picks. */
export function startAfresh() {
  history.replaceState(null, "", location.pathname);
  location.reload();
}
