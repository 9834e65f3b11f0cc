// Entry point: routes the URL fragment to a screen, and passes it status changes and key presses.
// A screen module exports `showScreen()` and `updateScreen()`, and optionally `handleKey(event)`.

import * as ask from "./ask/screen.js";
import { createErrorPlaceholder, createLoadingPlaceholder, reportErrors } from "./components.js";
import { getElement, isReservedKeyEvent, setContent } from "./dom.js";
import * as label from "./label/screen.js";
import { openDocumentsDialog } from "./shell/documents-dialog.js";
import { renderHeader } from "./shell/header.js";
import { applyStoredTheme, toggleTheme } from "./shell/theme.js";
import { readTokenFromUrl } from "./shell/token.js";
import { addStatusListener, connectionError, refreshStatus, serverStatus } from "./status.js";
import * as table from "./table/screen.js";
import * as train from "./train/screen.js";

const SCREENS = new Map(Object.entries({ ask, label, train, table }));
let activeScreen = null;

function showRequestedScreen() {
  const requestedName = location.hash.slice(1);
  const activeName = SCREENS.has(requestedName) ? requestedName : "ask";
  for (const name of SCREENS.keys()) {
    getElement(`${name}-screen`).hidden = name !== activeName;
    document.querySelector(`nav [href="#${name}"]`).ariaCurrent = name === activeName ? "page" : null;
  }
  document.title = `${getElement(`${activeName}-title`).textContent} · qarr`;
  activeScreen = SCREENS.get(activeName);
  activeScreen.showScreen();
}

addStatusListener(() => {
  const placeholder = !serverStatus && createErrorPlaceholder("Cannot connect", connectionError, refreshStatus);
  setContent(getElement("startup-placeholder"), placeholder);
  if (!serverStatus) return;
  renderHeader();
  if (!activeScreen) showRequestedScreen();
  else if (!connectionError) activeScreen.updateScreen();
});

addEventListener("hashchange", () => {
  if (location.hash.startsWith("#token=")) location.reload();
  else if (serverStatus) showRequestedScreen();
});

addEventListener("keydown", (event) => {
  if (event.defaultPrevented || isReservedKeyEvent(event)) return;
  if (event.key === "?") getElement("shortcuts-dialog").showModal();
  else activeScreen?.handleKey?.(event);
});

getElement("theme-button").onclick = toggleTheme;
getElement("shortcuts-button").onclick = () => getElement("shortcuts-dialog").showModal();
getElement("documents-button").onclick = reportErrors(openDocumentsDialog);
setContent(getElement("startup-placeholder"), createLoadingPlaceholder("Connecting…"));
applyStoredTheme();
readTokenFromUrl();
refreshStatus();
