// The dialog that lists the served documents and the unreadable files.

import { requestJson } from "../api.js";
import { createNoDocumentsPlaceholder, createNotice } from "../components.js";
import { createElement, createIcon, getElement, setContent } from "../dom.js";
import { formatCount } from "../format.js";

const MAX_LISTED_COUNT = 500;

function createList(entries, createEntry) {
  const omittedCount = entries.length - MAX_LISTED_COUNT;
  const footer = omittedCount > 0 && createElement("li.caption", {}, `and ${formatCount(omittedCount, "other file")}`);
  return createElement("ul.list", {}, ...entries.slice(0, MAX_LISTED_COUNT).map(createEntry), footer);
}

function createFailureEntry({ name, reason }) {
  return createElement("li", {}, createElement("div.grow", {}, name, createElement("p.caption", {}, reason)));
}

function createDocumentEntry({ name, page_count: pageCount, character_count: characterCount }) {
  const size = pageCount ? formatCount(pageCount, "page") : formatCount(characterCount, "character");
  return createElement(
    "li",
    {},
    createIcon("document"),
    createElement("span.grow", {}, name),
    createElement("span.badge", {}, size),
  );
}

export async function openDocumentsDialog() {
  const { documents, failures } = await requestJson("/api/documents");
  setContent(
    getElement("documents-body"),
    failures.length &&
      createNotice("warning", `${formatCount(failures.length, "file")} could not be read and will not be searched.`),
    failures.length && createList(failures, createFailureEntry),
    failures.length && documents.length && createElement("h3.overline", {}, "Readable documents"),
    documents.length ? createList(documents, createDocumentEntry) : createNoDocumentsPlaceholder(),
  );
  getElement("documents-dialog").showModal();
}
