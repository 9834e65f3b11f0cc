// The dialog that lists saved labels, to change, delete or restore them.

import { getPairKey, requestJson } from "../api.js";
import { createButton, createPlaceholder, reportErrors } from "../components.js";
import { createElement, createIconButton, getElement, setContent } from "../dom.js";
import { formatAnswer, formatCount, formatLocation } from "../format.js";
import { refreshStatus, serverStatus } from "../status.js";

const PAGE_SIZE = 100;
const [dialog, filterInput] = ["review-dialog", "review-filter"].map(getElement);

/** Create the list entry of `record`: `{label, deletion}`, where `deletion` is the change that deleted the label. */
function createEntry(record, callbacks) {
  const { label, deletion } = record;
  const toggleDeletion = reportErrors(async ({ currentTarget: button }) => {
    button.disabled = true;
    const request = deletion
      ? requestJson("/api/labels/undo", { change: deletion })
      : requestJson("/api/labels/delete", { ...getPairKey(label), version: label.version });
    try {
      const response = await request;
      Object.assign(record, { label: response.label ?? label, deletion: response.label ? null : response.change });
      callbacks.onChange(label);
      refreshStatus();
    } catch (error) {
      if (error.isVersionConflict) record.label = error.body.label ?? label;
      throw error;
    } finally {
      const updatedEntry = createEntry(record, callbacks);
      entry.replaceWith(updatedEntry);
      updatedEntry.querySelector("button:last-child").focus();
    }
  });
  const editLabel = () => {
    dialog.close();
    callbacks.onEdit(label);
  };
  const hasNoSpan = label.answer && label.start === null;
  const entry = createElement(
    "li",
    {},
    createElement(
      `div.grow.review-entry${deletion ? ".deleted" : ""}`,
      {},
      createElement(
        "div",
        {},
        createElement("p", { dir: "auto" }, label.question),
        createElement("p.caption", {}, formatLocation(label)),
      ),
      createElement(
        "div",
        {},
        createElement(label.answer ? "strong.clamp" : "span.muted", { dir: "auto" }, formatAnswer(label.answer)),
        hasNoSpan && createElement("span.badge.warning", {}, "Not in the document"),
      ),
    ),
    createElement(
      "div.row.review-actions",
      {},
      !deletion && label.document_id && createButton("Change", editLabel, "small"),
      deletion
        ? createButton("Undo delete", toggleDeletion, "small")
        : createIconButton("delete", "Delete label", toggleDeletion),
    ),
  );
  return entry;
}

function renderEntries(records, callbacks, limit = PAGE_SIZE) {
  const query = filterInput.value.trim().toLowerCase();
  const matches = records.filter(({ label }) =>
    [label.question, formatAnswer(label.answer), label.document].some((text) => text.toLowerCase().includes(query)),
  );
  getElement("review-list").replaceChildren(...matches.slice(0, limit).map((record) => createEntry(record, callbacks)));
  const showMore = () => renderEntries(records, callbacks, limit + PAGE_SIZE);
  setContent(
    getElement("review-footer"),
    !records.length &&
      createPlaceholder("label", "No labels yet", "Answers that you accept or correct are listed here."),
    records.length && !matches.length && createPlaceholder("search", "No matching label", "Try a shorter filter."),
    matches.length > limit &&
      createButton(`Show more (${formatCount(matches.length - limit, "label")} left)`, showMore, "small"),
  );
}

/** Open the dialog. `onEdit(label)` requests a label's editor; `onChange(label)` follows a deletion or its undo. */
export async function openReviewDialog(onEdit, onChange) {
  const records = (await requestJson("/api/labels")).labels.map((label) => ({ label, deletion: null }));
  getElement("review-path").textContent = serverStatus.labels_path;
  filterInput.value = "";
  filterInput.parentElement.hidden = !records.length;
  filterInput.oninput = () => renderEntries(records, { onEdit, onChange });
  renderEntries(records, { onEdit, onChange });
  dialog.showModal();
}
