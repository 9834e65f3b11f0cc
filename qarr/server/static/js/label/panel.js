// Rendering of the Label screen's question, draft answer, candidates, progress and save status.

import { createAnswerBadge, createNotice } from "../components.js";
import { createElement, createIcon, getElement } from "../dom.js";
import { formatAnswer, formatCount, formatNumber } from "../format.js";
import { serverStatus } from "../status.js";
import { hasEnoughLabels, RECOMMENDED_LABEL_COUNT } from "../train/requirements.js";

const MAX_DRAFT_PREVIEW_LENGTH = 1500;

export const isSameSpan = (left, right) => left?.start === right?.start && left?.end === right?.end;

export function renderProgress() {
  const { label_count: labelCount, pair_count: pairCount } = serverStatus;
  const targetCount = Math.min(RECOMMENDED_LABEL_COUNT, pairCount);
  getElement("label-count").textContent = formatCount(labelCount, "label");
  Object.assign(getElement("label-progress"), { max: targetCount || 1, value: labelCount, hidden: !targetCount });
  const hint = labelCount < targetCount ? `Aim for ${formatNumber(targetCount)}` : "";
  getElement("label-hint").textContent = hint || (hasEnoughLabels() ? "Ready to train" : "");
}

function createDraftPreview({ draft, proposalError }) {
  if (draft?.answer) {
    const isTruncated = draft.answer.length > MAX_DRAFT_PREVIEW_LENGTH;
    const text = isTruncated ? `${draft.answer.slice(0, MAX_DRAFT_PREVIEW_LENGTH)}…` : draft.answer;
    return createElement("p.draft-answer", { dir: "auto" }, createElement("mark", {}, text));
  }
  if (draft) return createElement("p.draft-answer.muted", {}, "No answer in this document");
  if (proposalError) return createNotice("warning", `${proposalError.message} You can still select the answer.`);
  return createElement("p.row.muted", {}, createElement("span.spinner"), "Reading the document…");
}

export function renderItem(item, onSelectCandidate) {
  const { pair, draft, label, candidates } = item;
  const heading = draft?.version
    ? "Saved answer"
    : draft && draft.confidence == null
      ? "Your selection"
      : "Proposed answer";
  const questionHeading = getElement("label-question");
  if (questionHeading.textContent !== pair.question) questionHeading.textContent = pair.question;
  getElement("label-answer").replaceChildren(
    createElement("div.row", {}, createElement("p.overline.grow", {}, heading), draft && createAnswerBadge(draft)),
    createDraftPreview(item),
    label && label !== draft
      ? createElement("p.caption.clamp", {}, `Replaces the saved label: ${formatAnswer(label.answer)}`)
      : "",
  );
  const entries = candidates.map((candidate, index) => {
    const button = createElement(
      "button.option.candidate",
      { ariaCurrent: isSameSpan(candidate, draft), onclick: () => onSelectCandidate(index) },
      createElement("kbd", {}, String(index + 1)),
      createElement("span.grow.clamp", { dir: "auto" }, candidate.answer),
      createAnswerBadge(candidate),
    );
    return createElement("li", {}, button);
  });
  getElement("label-candidates").replaceChildren(...entries);
  getElement("label-alternatives").hidden = !entries.length;
}

/** Report the latest action. `severity` is "success" only for a change that the server has confirmed. */
export function renderSaveStatus(severity, title, detail = "") {
  const status = getElement("save-status");
  for (const name of ["success", "danger"]) status.classList.toggle(name, name === severity);
  status.replaceChildren(
    severity === "info" ? "" : createIcon(severity === "success" ? "check" : "warning"),
    createElement("strong", {}, title),
    " ",
    createElement(severity === "danger" ? "span" : "span.truncate", { title: detail }, detail),
  );
}
