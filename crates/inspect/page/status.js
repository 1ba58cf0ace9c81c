// Whether what the page shows is live, and why not.

import { byId, setText } from "./dom.js";

/** @import {Unanswered} from "./api.js" */

/** A frozen server refuses nothing, so only the age of its last answer tells. */
const STALE_MS = 1500;
const TOKEN_HINT = "It is in the link that the server printed, from Inspector::url. You can paste that whole link.";

let staleTimer = 0;

/** @param {string} word @param {string | null} trouble */
function show(word, trouble) {
  document.body.classList.toggle("offline", word !== "Live");
  document.body.classList.toggle("locked", word === "Locked");
  byId("trouble").hidden = trouble === null;
  byId("token-form").hidden = word !== "Locked";
  setText(byId("status"), word);
  setText(byId("trouble-text"), trouble ?? "");
}

export function showLive() {
  clearTimeout(staleTimer);
  staleTimer = setTimeout(() => show("Stale", null), STALE_MS);
  show("Live", null);
}

/** @param {Unanswered} trouble */
export function showTrouble({ status, message }) {
  clearTimeout(staleTimer);
  const sentence = `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;
  if (status === 401) show("Locked", `${sentence} ${TOKEN_HINT}`);
  else show(status === 503 ? "Paused" : "Offline", `${sentence} The page keeps trying.`);
}
