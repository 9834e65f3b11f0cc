// The Train screen: starts, follows and cancels `qarr train`.

import { requestJson } from "../api.js";
import { createNotice, reportErrors } from "../components.js";
import { createElement, getElement, setContent } from "../dom.js";
import { formatCount, formatNumber } from "../format.js";
import { refreshStatus, serverStatus } from "../status.js";
import { hasEnoughLabels, MIN_DOCUMENT_COUNT, MIN_LABEL_COUNT, RECOMMENDED_LABEL_COUNT } from "./requirements.js";
import { createResultElements } from "./result.js";

export const showScreen = updateScreen;

export function updateScreen() {
  const { training, model, label_count: labelCount, labelled_document_count: documentCount } = serverStatus;
  const isRunning = training.state === "running";
  const inputs = { Labels: formatNumber(labelCount), Documents: formatNumber(documentCount), "Base model": model.base };
  getElement("train-inputs").replaceChildren(
    ...Object.entries(inputs).map(([name, value]) =>
      createElement("div", {}, createElement("dt.overline", {}, name), createElement("dd", {}, value)),
    ),
  );
  setContent(getElement("train-message"), !isRunning && createStateNotice());
  getElement("train-form").hidden = isRunning;
  getElement("train-button").disabled = !hasEnoughLabels();
  getElement("train-button").textContent = training.result ? "Train again" : "Start training";
  getElement("train-running").hidden = !isRunning;
  getElement("train-step").textContent = training.message || "Starting…";
  getElement("train-percent").textContent = `${Math.round(training.percent)}%`;
  getElement("train-progress").value = training.percent;
  setContent(getElement("train-result"), ...(training.result ? createResultElements(training.result) : []));
}

function createStateNotice() {
  const { training, label_count: labelCount } = serverStatus;
  if (labelCount < MIN_LABEL_COUNT) {
    const missingLabels = formatCount(MIN_LABEL_COUNT - labelCount, labelCount ? "more label" : "label");
    return createNotice(
      "info",
      `Add ${missingLabels} to start. Training needs ${MIN_LABEL_COUNT}; aim for ${RECOMMENDED_LABEL_COUNT}.`,
    );
  }
  if (!hasEnoughLabels()) {
    return createNotice(
      "info",
      `Label at least ${MIN_DOCUMENT_COUNT} documents, so that the model is scored on one that it has not seen.`,
    );
  }
  if (training.state === "failed")
    return createNotice("danger", `Training failed, and the model is unchanged.\n${training.message}`);
  if (training.state === "cancelled")
    return createNotice("info", "Training was cancelled, and the model is unchanged.");
  if (training.state === "succeeded")
    return createNotice("success", "Training finished. Ask, Label and Table now use the new model.");
  return (
    labelCount < RECOMMENDED_LABEL_COUNT &&
    createNotice("info", `You can train now. With ${RECOMMENDED_LABEL_COUNT} labels the score is more reliable.`)
  );
}

async function sendCommand(button, path, body) {
  button.disabled = true;
  try {
    await requestJson(path, body);
    await refreshStatus();
  } finally {
    button.disabled = false;
  }
}

getElement("train-form").onsubmit = reportErrors((event) => {
  event.preventDefault();
  const minutes = Number(getElement("train-minutes").value) || undefined;
  return sendCommand(getElement("train-button"), "/api/training", { minutes });
});
getElement("cancel-button").onclick = reportErrors(() =>
  sendCommand(getElement("cancel-button"), "/api/training/cancel", {}),
);
