// The Table screen: polls the table while the server computes it, pages through it and downloads it.

import { RequestSequence, requestJson, sendRequest } from "../api.js";
import {
  createErrorPlaceholder,
  createLoadingPlaceholder,
  createNoDocumentsPlaceholder,
  createPlaceholder,
  reportErrors,
  setPlaceholder,
  showToast,
} from "../components.js";
import { createElement, getElement } from "../dom.js";
import { formatCount, formatNumber } from "../format.js";
import { serverStatus } from "../status.js";
import { renderGrid } from "./grid.js";

const PAGE_SIZE = 50;
const POLL_INTERVAL_MS = 1000;
const requests = new RequestSequence();
let rowOffset = 0;
let isComplete = false;
let pollTimer;

export function showScreen() {
  if (getElement("table-content").hidden) setPlaceholder("table", createLoadingPlaceholder("Loading…"));
  updateScreen();
}

export async function updateScreen() {
  clearTimeout(pollTimer);
  const isLatest = requests.startRequest();
  if (getElement("table-screen").hidden) return;
  if (!serverStatus.document_count) return setPlaceholder("table", createNoDocumentsPlaceholder());
  if (!serverStatus.questions.length) return setPlaceholder("table", createNoQuestionsPlaceholder());
  if (rowOffset >= serverStatus.document_count) rowOffset = 0;
  try {
    const page = await requestJson(`/api/table?offset=${rowOffset}&limit=${PAGE_SIZE}`);
    if (!isLatest()) return;
    isComplete = page.completed_count === page.cell_count;
    setPlaceholder("table", null);
    renderGrid(page);
    renderControls(page);
    if (!isComplete) pollTimer = setTimeout(updateScreen, POLL_INTERVAL_MS);
  } catch (error) {
    if (isLatest()) setPlaceholder("table", createErrorPlaceholder("Cannot load the table", error, updateScreen));
  }
}

function createNoQuestionsPlaceholder() {
  const link = createElement("a.button.primary", { href: "#label" }, "Add questions in Label");
  return createPlaceholder(
    "table",
    "No questions yet",
    "The table has a row for each document and a column for each question.",
    link,
  );
}

function renderControls({
  questions,
  rows,
  document_count: documentCount,
  completed_count: completedCount,
  cell_count: cellCount,
}) {
  getElement("table-summary").textContent = isComplete
    ? `${formatCount(documentCount, "document")} × ${formatCount(questions.length, "question")}`
    : `Answered ${formatNumber(completedCount)} of ${formatNumber(cellCount)}`;
  Object.assign(getElement("table-progress"), { max: cellCount, value: completedCount, hidden: isComplete });
  const endOffset = rowOffset + rows.length;
  getElement("table-pager").hidden = documentCount <= PAGE_SIZE;
  getElement("table-range").textContent =
    `${formatNumber(rowOffset + 1)}–${formatNumber(endOffset)} of ${formatNumber(documentCount)}`;
  getElement("previous-rows").disabled = rowOffset === 0;
  getElement("next-rows").disabled = endOffset >= documentCount;
}

function changePage(direction) {
  const offset = rowOffset + direction * PAGE_SIZE;
  if (offset >= 0 && offset < serverStatus.document_count) rowOffset = offset;
  updateScreen();
}

/** Download through fetch, because a link cannot carry the Authorization header. */
async function downloadTable(format) {
  const partial = !isComplete;
  const query = new URLSearchParams({ format, wide: getElement("table-layout").value, partial });
  const url = URL.createObjectURL(await (await sendRequest(`/api/table/download?${query}`)).blob());
  createElement("a", { href: url, download: `answers${partial ? "-partial" : ""}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
  if (partial) showToast("warning", "The table is incomplete, so the download has only the answers computed so far.");
}

getElement("previous-rows").onclick = () => changePage(-1);
getElement("next-rows").onclick = () => changePage(1);
for (const button of document.querySelectorAll("[data-format]"))
  button.onclick = reportErrors(() => downloadTable(button.dataset.format));
