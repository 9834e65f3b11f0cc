// The bearer token: from the URL fragment or a dialog, and kept for the lifetime of the tab.

import { createNotice } from "../components.js";
import { getElement, setContent } from "../dom.js";

const STORAGE_KEY = "qarr.token";
let pendingPrompt = null;

export const getToken = () => sessionStorage.getItem(STORAGE_KEY);

/** Move `#token=...` from the URL, where it would stay in the browser's history, to session storage. */
export function readTokenFromUrl() {
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (!token) return;
  if (/^[ -~]+$/.test(token)) sessionStorage.setItem(STORAGE_KEY, token); // fetch rejects other header values.
  history.replaceState(null, "", location.pathname);
}

/** Ask for a token. Concurrent callers share one dialog. */
export function promptForToken() {
  pendingPrompt ??= new Promise((resolve) => {
    const [dialog, input] = [getElement("token-dialog"), getElement("token-input")];
    setContent(getElement("token-error"), getToken() && createNotice("danger", "The server rejected that token."));
    input.value = "";
    dialog.onclose = () => {
      sessionStorage.setItem(STORAGE_KEY, input.validity.valid ? input.value.trim() : "");
      pendingPrompt = null;
      resolve();
    };
    dialog.showModal();
  });
  return pendingPrompt;
}
