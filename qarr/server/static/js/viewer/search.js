// The viewer's search box. Spans are in UTF-16 code units.

import { createElement, createIconButton } from "../dom.js";

const MAX_MATCH_COUNT = 2000;

/** Return case-insensitive matches of `query`, in which whitespace matches any whitespace. */
function findMatches(text, query) {
  if (!query) return [];
  const pattern = new RegExp(query.split(/\s+/).map(RegExp.escape).join("\\s+"), "giu");
  const matches = text.matchAll(pattern).take(MAX_MATCH_COUNT);
  return Array.from(matches, (match) => ({ start: match.index, end: match.index + match[0].length }));
}

export class DocumentSearch {
  #text = "";
  #matches = [];
  #matchIndex = 0;
  #callbacks;
  #input = createElement("input.input.small", { placeholder: "Find", ariaLabel: "Find in document" });
  #counter = createElement("span.caption", { role: "status" });
  #buttons;

  /** `callbacks` has `onChange(matches, activeMatch)`, `onClose()` and optionally `onSelect(activeMatch)`. */
  constructor(callbacks) {
    this.#callbacks = callbacks;
    const selectProperties = { title: "Select this match (Ctrl+Enter)", onclick: () => this.#selectMatch() };
    this.#buttons = createElement(
      "span.search-buttons",
      { hidden: true },
      createIconButton("up", "Previous match", () => this.#showMatch(this.#matchIndex - 1)),
      createIconButton("down", "Next match", () => this.#showMatch(this.#matchIndex + 1)),
      callbacks.onSelect && createElement("button.button.small", selectProperties, "Select"),
    );
    const field = createElement(
      "span.search-field",
      {},
      this.#input,
      createElement("kbd", { ariaHidden: "true" }, "/"),
    );
    this.element = createElement("div.search.row", { role: "search" }, this.#counter, this.#buttons, field);
    this.#input.oninput = () => this.#updateMatches();
    this.#input.onkeydown = (event) => this.#handleKey(event);
  }

  /** Clear the query, and search in `text` from now on. */
  resetQuery(text = this.#text) {
    this.#text = text;
    this.#input.value = "";
    this.#updateMatches();
  }

  focusInput() {
    this.#input.focus();
    this.#input.select();
  }

  #updateMatches() {
    this.#matches = findMatches(this.#text, this.#input.value.trim());
    this.#showMatch(0);
  }

  #showMatch(index) {
    const matchCount = this.#matches.length;
    this.#matchIndex = matchCount && (index + matchCount) % matchCount;
    const position = `${this.#matchIndex + 1} of ${matchCount}${matchCount === MAX_MATCH_COUNT ? "+" : ""}`;
    this.#counter.textContent = matchCount ? position : this.#input.value.trim() && "No matches";
    this.#buttons.hidden = !matchCount;
    this.#callbacks.onChange(this.#matches, this.#matches[this.#matchIndex]);
  }

  #selectMatch() {
    if (!this.#matches.length || !this.#callbacks.onSelect) return;
    this.#callbacks.onSelect(this.#matches[this.#matchIndex]);
    this.#closeSearch();
  }

  #closeSearch() {
    this.resetQuery();
    this.#callbacks.onClose();
  }

  #handleKey(event) {
    if (event.isComposing || !["Escape", "Enter"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Escape") this.#closeSearch();
    else if (event.ctrlKey || event.metaKey) this.#selectMatch();
    else this.#showMatch(this.#matchIndex + (event.shiftKey ? -1 : 1));
  }
}
