// The Label screen's placeholder when there is no item to label.

import { createButton, createNoDocumentsPlaceholder, createPlaceholder } from "../components.js";
import { createElement, getElement } from "../dom.js";
import { formatCount } from "../format.js";
import { serverStatus } from "../status.js";
import { hasEnoughLabels } from "../train/requirements.js";

export function createEmptyQueuePlaceholder(skippedCount, onRevisit) {
  if (!serverStatus.document_count) return createNoDocumentsPlaceholder();
  const openQuestions = () => getElement("questions-button").click();
  if (!serverStatus.questions.length) {
    const description = "The model proposes an answer in each document, and you accept or correct it.";
    return createPlaceholder(
      "question",
      "Start with a question",
      description,
      createButton("Add a question", openQuestions),
    );
  }
  const canTrain = hasEnoughLabels();
  return createPlaceholder(
    "check",
    skippedCount ? "Only skipped items remain" : "Everything is labelled",
    canTrain
      ? "Train a model on your labels, or add another question."
      : "Training needs more labels. Add another question.",
    skippedCount && createButton(`Revisit ${formatCount(skippedCount, "item")}`, onRevisit, "secondary"),
    createButton("Add a question", openQuestions, canTrain ? "secondary" : "primary"),
    canTrain && createElement("a.button.primary", { href: "#train" }, "Train a model"),
  );
}
