// The token. It is kept for this tab alone.

/** As the server demands of its own. Anything longer could be too much for a request. */
const TOKEN = /^[\w.~-]{16,256}$/;

export const storedToken = () => sessionStorage.getItem("token");

/** Takes a token, or a whole link with one. What cannot be one counts as none. @param {string} text */
export function setToken(text) {
  const token = (/[#&]token=([^&]*)/.exec(text)?.[1] ?? text).trim();
  if (TOKEN.test(token)) sessionStorage.setItem("token", token);
  else sessionStorage.removeItem("token");
}

/** Takes a token from the address's fragment, which is never sent to a server, and out of sight. */
export function takeTokenFromAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const token = fields.get("token");
  if (token === null) return;
  setToken(token);
  fields.delete("token");
  history.replaceState(null, "", fields.size > 0 ? `#${fields}` : location.pathname);
}
