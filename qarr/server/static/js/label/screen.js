// The Label screen: shows one document and question at a time, and saves the user's decision.

import { fetchDocument, getPairKey, RequestSequence, requestJson } from "../api.js";
import { createErrorPlaceholder, createLoadingPlaceholder, reportErrors, setPlaceholder } from "../components.js";
import { getElement } from "../dom.js";
import { formatAnswer } from "../format.js";
import { refreshStatus } from "../status.js";
import { DocumentViewer } from "../viewer/viewer.js";
import { createEmptyQueuePlaceholder } from "./empty-queue.js";
import { isSameSpan, renderItem, renderProgress, renderSaveStatus } from "./panel.js";
import { openQuestionsDialog } from "./questions-dialog.js";
import { openReviewDialog } from "./review-dialog.js";
import { saveLabel } from "./saving.js";
import { findShortcut } from "./shortcuts.js";

// Decisions are ignored until an item has been visible, with no decision attempted, for this long.
// Otherwise the second half of a double press would label the next item unread.
const DEBOUNCE_MS = 300;
const NO_ANSWER = { answer: "", start: null, end: null };

const viewer = new DocumentViewer(getElement("label-viewer"), ({ start, end, text }) => {
  if (item && !isSameSpan(item.draft, { start, end })) setDraft({ answer: text, start, end });
});
const requests = new RequestSequence();
/** `{pair, change, draft}` for a saved label, where `draft` is shown again after an undo, and `{pair}` for a skip. */
const undoStack = [];
let skippedPairs = [];
/** `{pair, draft, label, candidates, proposalError}`, or null. `draft` is the answer that Accept would save. */
let item = null;
let requestedAnswer = null;
let isLoading = false;
let isSaving = false;
let debounceTimer = null;

export function showScreen() {
  if (requestedAnswer) loadItem(requestedAnswer, requestedAnswer);
  else if (item?.draft?.answer) viewer.showSpan(item.draft); // A hidden viewer cannot scroll.
  requestedAnswer = null;
  updateScreen();
  viewer.focusText();
}

export function updateScreen() {
  renderProgress();
  if (!item && !isLoading && !isSaving) loadItem();
}

export function handleKey(event) {
  const shortcut = findShortcut(event, commands);
  if (!shortcut) return;
  event.preventDefault();
  shortcut();
}

/** Navigate from another screen to the pair of `answer`, with `answer` as the draft. */
export function openInLabelScreen(answer) {
  requestedAnswer = answer;
  location.hash = "label";
}

function renderControls() {
  const isUndecidable = !item || (isLoading && !item.draft);
  getElement("accept-button").disabled = !item?.draft;
  getElement("no-answer-button").disabled = isUndecidable;
  getElement("skip-button").disabled = !item;
  getElement("undo-button").disabled = !undoStack.length;
  getElement("label-actions").hidden = getElement("label-content").hidden && !undoStack.length;
  getElement("label-screen").dataset.ready = !(isLoading || isSaving || debounceTimer);
}

function restartDebounce() {
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(() => {
    debounceTimer = null;
    renderControls();
  }, DEBOUNCE_MS);
  renderControls();
}

/** Return whether a decision on `item` may proceed now. An ignored attempt restarts the debounce interval. */
function tryStartDecision() {
  const isAllowed = item && !isSaving && !debounceTimer;
  restartDebounce();
  viewer.focusText();
  return isAllowed;
}

function setDraft(draft) {
  item.draft = draft;
  renderItem(item, selectCandidate);
  renderControls();
}

/** Show `requestedPair`, by default the next of the queue. `draft` takes precedence over the label and the proposal. */
async function loadItem(requestedPair = null, draft = null) {
  const isLatest = requests.startRequest();
  [item, isLoading] = [null, true];
  if (!getElement("label-placeholder").hasChildNodes()) setPlaceholder("label", createLoadingPlaceholder("Loading…"));
  restartDebounce();
  try {
    const pair = requestedPair ?? (await requestJson("/api/next", { skip: skippedPairs.map(getPairKey) })).pair;
    const servedDocument = pair && (await fetchDocument(pair.document_id));
    if (!isLatest()) return;
    setPlaceholder("label", pair ? null : createEmptyQueuePlaceholder(skippedPairs.length, revisitSkippedPairs));
    if (!pair) return;
    item = { pair, label: null, candidates: [], proposalError: null };
    setDraft(null);
    restartDebounce();
    viewer.showDocument(servedDocument, null);
    viewer.focusText();
    const [result] = await Promise.allSettled([requestJson("/api/proposal", getPairKey(pair))]);
    if (isLatest()) showProposal(result, draft);
  } catch (error) {
    if (isLatest())
      setPlaceholder(
        "label",
        createErrorPlaceholder("Cannot load the next item", error, () => loadItem()),
      );
  } finally {
    if (isLatest()) {
      isLoading = false;
      restartDebounce();
    }
  }
}

function showProposal({ value = {}, reason = null }, requestedDraft) {
  const { proposal = null, candidates = [], label = null } = value;
  Object.assign(item, { label, candidates, proposalError: reason });
  viewer.underlineCandidates(candidates);
  // The user may have selected text meanwhile. A label typed in a spreadsheet may have an answer but no offsets.
  const hasSelection = !!item.draft;
  const drafts = [item.draft, requestedDraft?.version ? null : requestedDraft, label, proposal];
  setDraft(drafts.find((draft) => draft && (draft.start !== null || !draft.answer)) ?? null);
  if (!hasSelection) viewer.showSpan(item.draft?.answer ? item.draft : null);
}

function revisitSkippedPairs() {
  skippedPairs = [];
  loadItem();
}

function selectCandidate(index) {
  const candidate = item?.candidates[index];
  if (!candidate) return;
  setDraft(candidate);
  viewer.showSpan(candidate);
  viewer.focusText();
}

function cycleCandidates(direction) {
  const count = item?.candidates.length;
  if (!count) return;
  const index = item.candidates.findIndex((candidate) => isSameSpan(candidate, item.draft));
  selectCandidate(index < 0 ? 0 : (index + direction + count) % count);
}

/** Run `changeLabel` while other decisions are locked out, and report its error under `failureTitle`. */
async function runLabelChange(failureTitle, changeLabel) {
  isSaving = true;
  renderControls();
  try {
    await changeLabel();
  } catch (error) {
    renderSaveStatus("danger", failureTitle, error.message);
  }
  isSaving = false;
  renderControls();
  refreshStatus();
}

async function saveDraft(draft) {
  if (!tryStartDecision() || !draft || (isLoading && !item.draft)) return;
  const savedItem = item;
  const { pair } = savedItem;
  renderSaveStatus("info", "Saving…");
  await runLabelChange("Not saved", async () => {
    const { outcome, label, change } = await saveLabel(pair, draft, savedItem.label?.version);
    if (outcome === "saved") {
      undoStack.push({ pair, change, draft: savedItem.label ? null : savedItem.draft });
      renderSaveStatus("success", "Saved", `${formatAnswer(label.answer)} · ${label.document}`);
    } else renderSaveStatus("info", "Not saved", "The label in the file is unchanged.");
    if (outcome !== "cancelled" && item === savedItem) loadItem();
  });
}

function skipItem() {
  if (!tryStartDecision()) return;
  const { pair } = item;
  skippedPairs.push(pair);
  undoStack.push({ pair });
  renderSaveStatus("info", "Skipped", `${pair.question} · ${pair.document}`);
  loadItem();
}

async function undoAction() {
  if (isSaving || !undoStack.length) return;
  const { pair, change, draft } = undoStack.at(-1);
  await runLabelChange("Not undone", async () => {
    try {
      if (change) await requestJson("/api/labels/undo", { change });
      renderSaveStatus("info", "Undone", `${pair.question} · ${pair.document}`);
    } catch (error) {
      if (!error.isVersionConflict) throw error;
      renderSaveStatus("danger", "Not undone", error.message);
    }
    undoStack.pop();
    skippedPairs = skippedPairs.filter((skippedPair) => skippedPair !== pair);
    loadItem(pair, draft);
  });
}

/** Reload the item if a dialog removed its question or changed its label. */
function handleDialogChange({ question, document_id: documentId }) {
  if (item?.pair.question === question && (!documentId || documentId === item.pair.document_id)) loadItem();
}

const commands = {
  acceptDraft: () => saveDraft(item?.draft),
  saveNoAnswer: () => saveDraft(NO_ANSWER),
  skipItem,
  undoAction,
  selectCandidate,
  cycleCandidates,
  editDraft: (transform) => item && viewer.editSpan(transform),
  focusSearch: () => viewer.focusSearch(),
  openQuestions: () => openQuestionsDialog(handleDialogChange),
  openReview: reportErrors(() => openReviewDialog(loadItem, handleDialogChange)),
};

getElement("accept-button").onclick = commands.acceptDraft;
getElement("no-answer-button").onclick = commands.saveNoAnswer;
getElement("skip-button").onclick = commands.skipItem;
getElement("undo-button").onclick = commands.undoAction;
getElement("questions-button").onclick = commands.openQuestions;
getElement("review-button").onclick = commands.openReview;
// A closed dialog returns the focus to its button, where Enter would reopen it instead of accepting.
for (const id of ["questions-dialog", "review-dialog", "shortcuts-dialog", "documents-dialog"]) {
  getElement(id).addEventListener("close", () => viewer.focusText());
}
