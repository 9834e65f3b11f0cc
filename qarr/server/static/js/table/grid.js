// The table of documents by questions.

import { createAnswerBadge, reportErrors } from "../components.js";
import { createElement, getElement } from "../dom.js";
import { formatAnswer } from "../format.js";
import { openEvidenceDialog } from "./evidence-dialog.js";

const table = getElement("answer-table");
const renderedValues = new WeakMap();

/** Record `value` as rendered in `element`, and return whether it differs from the previous one. */
function updateRenderedValue(element, value) {
  const previousJson = renderedValues.get(element);
  renderedValues.set(element, JSON.stringify(value));
  return renderedValues.get(element) !== previousJson;
}

function createCell(cell) {
  if (!cell) return createElement("div.cell.pending", {}, createElement("span.visually-hidden", {}, "Pending"));
  if (cell.error)
    return createElement(
      "div.cell.failed",
      { title: cell.error.message },
      createElement("span.clamp", {}, cell.error.message),
    );
  const text = createElement(
    `span.grow.clamp${cell.answer ? "" : ".muted"}`,
    { dir: "auto" },
    formatAnswer(cell.answer),
  );
  return createElement(
    "button.cell",
    { onclick: reportErrors(() => openEvidenceDialog(cell)) },
    text,
    createAnswerBadge(cell),
  );
}

/** Render a response of /api/table. Unchanged cells keep their elements, so that polling does not move the focus. */
export function renderGrid({ questions, rows }) {
  if (updateRenderedValue(table, [questions, rows.map((row) => row.document)])) {
    const headers = ["Document", ...questions].map((text) => createElement("th", { scope: "col", dir: "auto" }, text));
    const bodyRows = rows.map((row) =>
      createElement(
        "tr",
        {},
        createElement("th", { scope: "row" }, row.document),
        ...questions.map(() => createElement("td")),
      ),
    );
    table.replaceChildren(
      createElement("thead", {}, createElement("tr", {}, ...headers)),
      createElement("tbody", {}, ...bodyRows),
    );
    table.parentElement.scrollTop = 0;
  }
  for (const [rowIndex, row] of rows.entries()) {
    for (const [columnIndex, cell] of row.cells.entries()) {
      const element = table.tBodies[0].rows[rowIndex].cells[columnIndex + 1];
      if (updateRenderedValue(element, cell)) element.replaceChildren(createCell(cell));
    }
  }
}
