// The parts of the header and the banners that depend on the server's status.

import { createNotice } from "../components.js";
import { createElement, createIconButton, getElement, setContent } from "../dom.js";
import { formatCount } from "../format.js";
import { connectionError, serverStatus } from "../status.js";

export function renderHeader() {
  const { model, training, document_count: documentCount, failure_count: failureCount } = serverStatus;
  Object.assign(getElement("model-name"), { textContent: model.name, title: `Model: ${model.name}` });
  setContent(getElement("training-indicator"), training.state === "running" && `${Math.round(training.percent)}%`);
  setContent(
    getElement("documents-button"),
    formatCount(documentCount, "document"),
    failureCount && createElement("span.badge.warning", {}, `${failureCount} unreadable`),
  );
  const message = `${connectionError?.message} Saved labels are on disk, and this page reconnects by itself.`;
  setContent(getElement("connection-banner"), connectionError && createNotice("danger", message));
  renderNotices();
}

/** Show the server's notices that are newer than the last one that the user dismissed. */
function renderNotices() {
  const storageKey = `qarr.dismissedNotice.${serverStatus.labels_path}`;
  const notices = serverStatus.notices.filter(({ id }) => id > Number(localStorage.getItem(storageKey) ?? -1));
  const message = [...new Set(notices.map((notice) => notice.message))].join("\n");
  const container = getElement("notices");
  if (container.textContent === message) return; // Replacing it would repeat the screen reader's announcement.
  const dismissButton = createIconButton("close", "Dismiss", () => {
    localStorage.setItem(storageKey, Math.max(...serverStatus.notices.map(({ id }) => id)));
    renderNotices();
  });
  setContent(container, message && createNotice("warning", message, dismissButton));
}
