// The dialog that shows a table cell's answer in its document.

import { fetchDocument } from "../api.js";
import { createAnswerBadge } from "../components.js";
import { createElement, getElement, setContent } from "../dom.js";
import { formatAnswer } from "../format.js";
import { openInLabelScreen } from "../label/screen.js";
import { DocumentViewer } from "../viewer/viewer.js";

const dialog = getElement("evidence-dialog");
const viewer = new DocumentViewer(getElement("evidence-viewer"));

export async function openEvidenceDialog(answer) {
  const servedDocument = await fetchDocument(answer.document_id);
  getElement("evidence-question").textContent = answer.question;
  setContent(
    getElement("evidence-answer"),
    createElement("span.clamp", { dir: "auto" }, formatAnswer(answer.answer)),
    createAnswerBadge(answer),
    answer.page && createElement("span.badge", {}, `Page ${answer.page}`),
  );
  getElement("evidence-label").onclick = () => {
    dialog.close();
    openInLabelScreen(answer);
  };
  dialog.showModal();
  viewer.showDocument(servedDocument, answer.start === null ? null : answer);
  viewer.focusText();
}

dialog.onkeydown = (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  viewer.focusSearch();
};
