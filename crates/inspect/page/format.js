// Numbers as people read them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const PLACES = new Intl.NumberFormat("en", { maximumFractionDigits: 2, useGrouping: false });

export const UNKNOWN = "–";

/** @param {number} number */
export const count = (number) => WHOLE.format(number);

/** @param {number} number */
export const ticks = (number) => `${count(number)} ${Math.abs(number) === 1 ? "tick" : "ticks"}`;

/** @param {number | null} length In the game's own units. Null is endless. */
export const distance = (length) => (length === null ? "∞" : PLACES.format(length));

/** @param {number | null} share */
export function percent(share) {
  if (share !== null && share > 0 && share < 0.0005) return "<0.1%";
  return share === null ? UNKNOWN : `${(share * 100).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

/** @param {number} amount @param {string[]} units Each is a thousand of the one before. */
function scaled(amount, units) {
  const step = Math.min(Math.floor(Math.log10(Math.max(amount / 0.9995, 1)) / 3), units.length - 1);
  return `${SHORT.format(amount / 1000 ** step)} ${units[step]}`;
}

/** @param {number} amount */
export const bytes = (amount) => scaled(amount, ["B", "kB", "MB", "GB"]);

/** @param {number | null} amount */
export const byteRate = (amount) => (amount === null ? UNKNOWN : `${bytes(amount)}/s`);

/** @param {number} seconds */
export const time = (seconds) => (seconds === 0 ? "0" : scaled(seconds * 1e9, ["ns", "µs", "ms", "s"]));
