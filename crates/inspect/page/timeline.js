// A replay's controls: the time slider, pause, the speed, and whose view it is. A live game has none.

import { getTimeline, poll } from "./api.js";
import { byId, optionsIn, setText, typedById } from "./dom.js";

/** @import {Query} from "./api.js" */

const POLL_MS = 200;

/** @param {number} seconds */
function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export function startTimeline() {
  const slider = typedById("seconds", HTMLInputElement);
  const [speed, player] = [typedById("speed", HTMLSelectElement), typedById("player", HTMLSelectElement)];
  const showPlayers = optionsIn(player);
  /** What has yet to be sent. @type {Query} */
  let wishes = {};
  let [isPaused, isDragging] = [false, false];

  const refresh = async () => {
    const sent = wishes;
    wishes = {};
    const timeline = await getTimeline(sent);
    byId("timeline").hidden = timeline === null;
    // An answer from before the latest wish would move the controls back.
    if (timeline === null || Object.keys(wishes).length > 0) return;
    isPaused = timeline.speed === 0;
    slider.max = String(timeline.length);
    if (!isDragging) slider.value = String(timeline.seconds);
    setText(byId("pause"), isPaused ? "Play" : "Pause");
    setText(byId("clock"), `${clock(timeline.seconds)} / ${clock(timeline.length)}`);
    const { players, player: watched } = timeline;
    const absent = watched === null || players.includes(watched) ? [] : [watched];
    showPlayers(["", ...absent, ...players].map((id) => [id, id ? `As player ${id}` : "From the origin"]));
    player.value = watched ?? "";
  };
  // The header reports any trouble.
  const hurry = poll(POLL_MS, refresh, () => {});

  /** @param {Query} wish */
  const ask = (wish) => {
    wishes = { ...wishes, ...wish };
    hurry();
  };
  slider.addEventListener("input", () => ask({ seconds: slider.value }));
  slider.addEventListener("pointerdown", () => (isDragging = true));
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (isDragging = false));
  byId("pause").addEventListener("click", () => ask({ speed: isPaused ? speed.value : 0 }));
  speed.addEventListener("change", () => ask({ speed: speed.value }));
  player.addEventListener("change", () => ask({ player: player.value }));
}
