// The routes, and the shapes of their answers. JSON has no infinity, so an endless distance comes as null.

import { storedToken } from "./access.js";

/** @typedef {[x: number, y: number]} Point */
/** @typedef {{min: Point, max: Point}} Area */
/** @typedef {[id: string, classIndex: number, x: number, y: number]} Dot */
/** @typedef {[connection: string, x: number, y: number, facing: Point | null]} Viewer */
/** @typedef {{size: number, first: Point, columns: number, counts: number[]}} Cells */
/** @typedef {{at: Point, facing: Point | null, space: number}} Eye */

/**
 * @typedef {object} Focus
 * @property {string} id
 * @property {string} version
 * @property {boolean} isEarlier
 * @property {string | null} gateway
 * @property {Eye[]} eyes
 * @property {number[]} counts
 * @property {boolean} isPartial
 * @property {[Dot, state: number][]} dots
 */

/**
 * @typedef {object} ActorFacts
 * @property {number} class
 * @property {number[] | null} position
 * @property {Point | null} at
 * @property {number} space
 * @property {number | null} cullDistance
 * @property {string} dormancy
 * @property {number | null} level
 * @property {boolean} isHidden
 * @property {string | null} owner
 * @property {string | null} explanation
 */

/**
 * @typedef {object} Frame
 * @property {string} world
 * @property {string} tick
 * @property {number[]} spaces
 * @property {Area | null} bounds
 * @property {Cells} cells
 * @property {number[]} inView
 * @property {Dot[]} dots
 * @property {number} viewersInView
 * @property {Viewer[]} viewers
 * @property {Focus | null} focus
 * @property {ActorFacts | null} actor
 */

/**
 * @typedef {object} Row
 * @property {string} id
 * @property {number} rtt
 * @property {number} loss
 * @property {number | null} bytesPerSecond
 * @property {number | null} budget
 * @property {number | null} budgetUsed
 * @property {boolean} isSaturated
 * @property {number} channels
 * @property {number} longestWait
 * @property {{perSecond: number, late: number, lead: number} | null} inputs
 */

/** @typedef {{total: number, page: number, pageSize: number, rows: Row[], picked: Row | null}} Table */
/** @typedef {{name: string, cullDistance: number | null, cellSize: number | null}} Class */
/** @typedef {{name: string, amount: number, parts: Share[]}} Share */
/** @typedef {{name: string, actors: number, children: GraphNode[]}} GraphNode */
/** @typedef {{name: string, connections: number, actors: number, ticksBehind: number}} Gateway */
/** @typedef {{total: number, first: string[]}} Group */
/** @typedef {Group[]} Holders */

/**
 * @typedef {object} Report
 * @property {[string, string]} axes
 * @property {Class[]} classes
 * @property {number} actors
 * @property {number} saturated
 * @property {{ticksPerSecond: number, bytesPerSecond: number, loss: number} | null} rates
 * @property {{isExact: boolean, seconds: Share, ownSeconds: number, bytes: Share} | null} costs
 * @property {Share | null} pickedBytes
 * @property {Gateway[]} gateways
 * @property {GraphNode} graph
 * @property {Table} table
 */

/** @typedef {{seconds: number, length: number, speed: number, players: string[], player: string | null}} Timeline */

/** @typedef {Record<string, string | number | boolean | null>} Query */

const TIMEOUT_MS = 8000;
const RETRY_MS = 1000;

/** The server gave no answer that can be shown. The status is 0 if it gave none at all. */
export class Unanswered extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {Query} query @returns {Promise<Frame>} */
export const getFrame = (query) => get("api/frame", query);

/** @param {Query} query @returns {Promise<Report>} */
export const getReport = (query) => get("api/report", query);

/** @param {Query} query @returns {Promise<Holders | null>} */
export const getHolders = (query) => get("api/holders", query);

/** @param {Query} wishes @returns {Promise<Timeline | null>} */
export const getTimeline = (wishes) => get("api/timeline", wishes);

/** @template T @param {string} path @param {Query} query @returns {Promise<T>} */
async function get(path, query) {
  const given = Object.entries(query).flatMap(([key, value]) => (value === null ? [] : [[key, String(value)]]));
  const token = storedToken();
  const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
  const options = { headers, signal: AbortSignal.timeout(TIMEOUT_MS) };
  try {
    const response = await fetch(`${path}?${new URLSearchParams(given)}`, options);
    if (!response.ok) throw new Unanswered(response.status, await response.text());
    return await response.json();
  } catch (error) {
    throw error instanceof Unanswered ? error : new Unanswered(0, "the server does not answer");
  }
}

/**
 * Runs `step` again and again, one at a time, so that a slow browser just asks less often. A hidden tab asks nothing.
 *
 * @param {number} periodMs
 * @param {() => Promise<void>} step
 * @param {(trouble: Unanswered) => void} onTrouble
 * @returns {() => void} Runs the next step without waiting for its period.
 */
export function poll(periodMs, step, onTrouble) {
  let isHurried = false;
  let wake = () => {};
  const run = async () => {
    for (;;) {
      let due = performance.now() + periodMs;
      isHurried = false;
      try {
        if (!document.hidden) await step();
      } catch (error) {
        if (error instanceof Unanswered) onTrouble(error);
        else reportError(error);
        due = performance.now() + RETRY_MS;
      }
      await new Promise((resolve) => {
        wake = () => resolve(null);
        setTimeout(wake, isHurried ? 0 : due - performance.now());
      });
    }
  };
  queueMicrotask(run);
  return () => {
    isHurried = true;
    wake();
  };
}
