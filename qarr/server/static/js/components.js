// Elements that several screens use: placeholders for empty, loading and error states, notices and badges.

import { createElement, createIcon, getElement } from "./dom.js";
import { formatPercent } from "./format.js";

const TOAST_DURATION_MS = 7000;
const LOW_CONFIDENCE_THRESHOLD = 0.5;
const SEVERITY_ICONS = { info: "info", success: "check", warning: "warning", danger: "warning" };
let toastTimer;

export const createButton = (label, onclick, variant = "primary") =>
  createElement(`button.button.${variant}`, { type: "button", onclick }, label);

export function createPlaceholder(iconName, title, description, ...actions) {
  return createElement(
    "div.placeholder",
    {},
    createIcon(iconName),
    createElement("h2", {}, title),
    createElement("p", {}, description),
    actions.some(Boolean) && createElement("div.row.wrap", {}, ...actions),
  );
}

export const createLoadingPlaceholder = (description) =>
  createElement("div.placeholder.loading", {}, createElement("span.spinner"), createElement("p", {}, description));

export function createErrorPlaceholder(title, error, onRetry) {
  const placeholder = createPlaceholder("warning", title, error.message, createButton("Try again", onRetry));
  placeholder.classList.add("danger");
  return placeholder;
}

export function createNoDocumentsPlaceholder() {
  const command = createElement("code.command", {}, "qarr serve documents/ --labels labels.csv");
  return createPlaceholder(
    "document",
    "No documents",
    "Restart the server with files or a directory to read.",
    command,
  );
}

/** Show `placeholder` instead of the content of the screen `screenName`, or the content if it is null. */
export function setPlaceholder(screenName, placeholder) {
  const region = getElement(`${screenName}-placeholder`);
  region.replaceChildren(placeholder ?? "");
  region.hidden = !placeholder;
  getElement(`${screenName}-content`).hidden = !!placeholder;
}

export const createNotice = (severity, message, action) =>
  createElement(
    `div.notice.${severity}`,
    {},
    createIcon(SEVERITY_ICONS[severity]),
    createElement("p.grow", {}, message),
    action,
  );

export function showToast(severity, message) {
  const toast = getElement("toast");
  // Outside an open modal dialog the toast would be inert, and screen readers would not announce it.
  (document.querySelector("dialog[open]") ?? document.body).append(toast);
  toast.showPopover();
  toast.replaceChildren(createNotice(severity, message));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.togglePopover(false), TOAST_DURATION_MS);
}

/** Wrap the asynchronous event handler `handler` so that its errors are shown in a toast. */
export const reportErrors = (handler) => (event) => handler(event).catch((error) => showToast("danger", error.message));

/** Create a badge with the confidence of a prediction, or one that marks a saved label. */
export function createAnswerBadge({ version, confidence }) {
  if (version) return createElement("span.badge.success", { title: "Your label" }, createIcon("check"), "Label");
  if (confidence == null) return null;
  const description = createElement("span.visually-hidden", {}, " confidence");
  const variant = confidence < LOW_CONFIDENCE_THRESHOLD ? "warning" : "neutral";
  return createElement(`span.badge.${variant}`, { title: "Confidence" }, formatPercent(confidence), description);
}
