// The Ask screen: a question over the collection, one document or pasted text.

import { fetchDocument, RequestSequence, requestJson } from "../api.js";
import {
  createButton,
  createErrorPlaceholder,
  createLoadingPlaceholder,
  createNotice,
  createPlaceholder,
  reportErrors,
  setPlaceholder,
  showToast,
} from "../components.js";
import { createElement, getElement, setContent } from "../dom.js";
import { formatCount } from "../format.js";
import { openInLabelScreen } from "../label/screen.js";
import { serverStatus } from "../status.js";
import { DocumentViewer } from "../viewer/viewer.js";
import { createResult } from "./results.js";

const MAX_SUGGESTION_COUNT = 5;
const MAX_OMISSION_COUNT = 5;
const PASTED_TEXT_SCOPE = ":pasted-text";
const [questionInput, scopeSelect, contextInput] = ["ask-question", "ask-scope", "ask-context"].map(getElement);
const viewer = new DocumentViewer(getElement("ask-viewer"));
const questionRequests = new RequestSequence();
const documentRequests = new RequestSequence();
let hasAsked = false;

export function showScreen() {
  updateScreen();
  questionInput.focus();
}

export function updateScreen() {
  if (!hasAsked) setPlaceholder("ask", createIntroduction());
  loadScopes().catch((error) => showToast("danger", error.message));
}

export function handleKey(event) {
  if (event.key !== "/") return;
  event.preventDefault();
  if (getElement("ask-content").hidden) questionInput.focus();
  else viewer.focusSearch();
}

async function loadScopes() {
  if (scopeSelect.dataset.documentCount === String(serverStatus.document_count)) return;
  const { documents } = await requestJson("/api/documents");
  scopeSelect.dataset.documentCount = documents.length;
  scopeSelect.replaceChildren();
  if (documents.length) scopeSelect.add(new Option("All documents", ""));
  scopeSelect.add(new Option("Pasted text", PASTED_TEXT_SCOPE));
  for (const { id, name } of documents) scopeSelect.add(new Option(name, id));
  updateContextInput();
}

function updateContextInput() {
  contextInput.hidden = contextInput.disabled = scopeSelect.value !== PASTED_TEXT_SCOPE;
}

function createIntroduction() {
  if (!serverStatus.document_count) {
    const description = "The server has no documents. Paste text above, or restart it with files or a directory.";
    return createPlaceholder(
      "search",
      "Ask about any text",
      description,
      createElement("code.command", {}, "qarr serve documents/"),
    );
  }
  const suggestions = serverStatus.questions.slice(0, MAX_SUGGESTION_COUNT).map((question) => {
    const onclick = () => {
      questionInput.value = question;
      getElement("ask-form").requestSubmit();
    };
    return createElement("button.option.suggestion", { onclick }, question);
  });
  const title = `Ask about ${formatCount(serverStatus.document_count, "document")}`;
  return createPlaceholder(
    "search",
    title,
    "Each answer is a quotation, shown where it occurs in the text.",
    ...suggestions,
  );
}

async function askQuestion() {
  const isLatest = questionRequests.startRequest();
  documentRequests.startRequest(); // Discard a pending document of the previous question.
  const scope = scopeSelect.value;
  const request = { question: questionInput.value.trim() };
  if (scope === PASTED_TEXT_SCOPE) request.context = contextInput.value;
  else if (scope) request.document_id = scope;
  hasAsked = true;
  setPlaceholder("ask", createLoadingPlaceholder("Reading…"));
  try {
    const { answered, candidates, scanned = [], unreadable = [] } = await requestJson("/api/ask", request);
    if (!isLatest()) return;
    if (answered) await showCandidates(formatCount(candidates.length, "answer"), candidates, request.context);
    else showNoAnswer(candidates, request.context, [...unreadable, ...scanned]);
  } catch (error) {
    if (isLatest()) setPlaceholder("ask", createErrorPlaceholder("The question was not answered", error, askQuestion));
  }
}

function showNoAnswer(candidates, context, omissions) {
  const showGuesses = reportErrors(() => showCandidates("No answer · unlikely candidates", candidates, context));
  const action = candidates.length && createButton("Show unlikely candidates", showGuesses, "secondary");
  const description = "The model found no answer to this question. Try the words that the text would use.";
  const names = omissions.map(({ document, pages }) => (pages ? `${document} (scanned pages)` : document));
  const listedNames = names.slice(0, MAX_OMISSION_COUNT).join(", ") + (names.length > MAX_OMISSION_COUNT ? ", …" : "");
  const notice = names.length && createNotice("warning", `Not searched: ${listedNames}`);
  setPlaceholder("ask", createPlaceholder("none", "No answer", description, notice, action));
}

async function showCandidates(heading, candidates, context) {
  async function selectCandidate(candidate) {
    const isLatest = documentRequests.startRequest();
    const source = context
      ? { name: "Pasted text", text: context, page_offsets: [] }
      : await fetchDocument(candidate.document_id);
    if (!isLatest()) return;
    for (const [index, entry] of entries.entries()) entry.firstChild.ariaCurrent = candidates[index] === candidate;
    setPlaceholder("ask", null);
    viewer.showDocument(source, candidate);
    viewer.underlineCandidates(candidates.filter((other) => other.document_id === candidate.document_id));
    Object.assign(getElement("ask-label"), { hidden: !!context, onclick: () => openInLabelScreen(candidate) });
  }

  const entries = candidates.map((candidate) =>
    createResult(
      candidate,
      reportErrors(() => selectCandidate(candidate)),
    ),
  );
  getElement("ask-results").replaceChildren(...entries);
  await selectCandidate(candidates[0]);
  const hasSeveralDocuments = candidates.some((candidate) => candidate.document_id !== candidates[0].document_id);
  setContent(
    getElement("ask-summary"),
    createElement("h2.overline", {}, heading),
    hasSeveralDocuments && createElement("p.caption", {}, "Confidence is relative to the whole collection."),
  );
}

scopeSelect.onchange = updateContextInput;
getElement("ask-form").onsubmit = (event) => {
  event.preventDefault();
  if (questionInput.value.trim()) askQuestion();
};
