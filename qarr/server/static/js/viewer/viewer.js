// The document viewer. Public methods take and return spans in code points; private state is in UTF-16 code units.

import { createNotice } from "../components.js";
import { createElement, createIcon } from "../dom.js";
import { ChunkedText } from "./chunks.js";
import { OffsetConverter } from "./offsets.js";
import { DocumentSearch } from "./search.js";
import { trimSpan } from "./spans.js";

// Later highlights are painted over earlier ones. viewer.css styles them by name.
for (const name of ["candidate", "answer", "match", "active-match"]) CSS.highlights.set(name, new Highlight());

export class DocumentViewer {
  #document = null;
  #converter;
  #chunks;
  #span = null;
  #ranges = new Map();
  #onSelect;
  #search;
  #scrollFrame;
  #isDragging = false;
  #title = createElement("bdi", { dir: "ltr" });
  #content = createElement("div.viewer-text");
  #scroller = createElement("div.viewer-scroller", { tabIndex: 0, role: "region" }, this.#content);
  #notices = createElement("div");

  /** If `onSelect(span)` is given, the user can change the highlighted span, and each change calls it. */
  constructor(container, onSelect = null) {
    this.#onSelect = onSelect;
    this.#search = new DocumentSearch({
      onChange: (matches, activeMatch) => {
        this.#setHighlight("match", matches);
        this.#setHighlight("active-match", activeMatch ? [activeMatch] : []);
        if (activeMatch) this.#scrollToOffset(activeMatch.start);
      },
      onSelect: onSelect && ((match) => this.#selectSpan(match)),
      onClose: () => this.focusText(),
    });
    const title = createElement(
      "div.viewer-title.row",
      {},
      createIcon("document"),
      createElement("span.truncate.path", {}, this.#title),
    );
    container.classList.add("viewer");
    container.append(createElement("div.viewer-header", {}, title, this.#search.element));
    container.append(this.#notices, this.#scroller);
    if (onSelect) this.#observeSelection();
  }

  /** Show `servedDocument` (`{name, text, page_offsets}`) and highlight `span`. */
  showDocument(servedDocument, span) {
    const { name, text, page_offsets: pageOffsets, scanned_pages: scannedPages = [] } = servedDocument;
    if (name !== this.#document?.name || text !== this.#document.text) {
      this.#document = servedDocument;
      this.#converter = new OffsetConverter(text);
      this.#chunks = new ChunkedText(
        this.#content,
        text,
        pageOffsets.map((offset) => this.#converter.toCodeUnits(offset)),
      );
      this.#title.textContent = this.#title.title = name;
      this.#scroller.ariaLabel = `Text of ${name}`;
      const warning = `Scanned pages are neither shown nor searched: ${scannedPages.join(", ")}.`;
      this.#notices.replaceChildren(scannedPages.length ? createNotice("warning", warning) : "");
    }
    this.#scroller.scrollTop = 0;
    this.#search.resetQuery(text);
    this.underlineCandidates([]);
    this.showSpan(span);
  }

  underlineCandidates(spans) {
    this.#setHighlight(
      "candidate",
      spans.map((span) => this.#toCodeUnits(span)),
    );
  }

  /** Highlight `span` and scroll to it. Null removes the highlight. */
  showSpan(span) {
    if (this.#scroller.contains(getSelection().anchorNode)) getSelection().removeAllRanges();
    this.#span = span && this.#toCodeUnits(span);
    this.#setHighlight("answer", span ? [this.#span] : []);
    if (span) this.#scrollToOffset(this.#span.start);
  }

  /** Replace the span with `transform(text, span)`. Without a span, start at the top of the visible text. */
  editSpan(transform) {
    const { text } = this.#document;
    if (!text) return;
    const offset = this.#span ? 0 : this.#chunks.findOffsetBelow(this.#scroller.getBoundingClientRect().top);
    const previousSpan = this.#span ?? { start: offset, end: offset };
    const span = trimSpan(text, transform(text, previousSpan));
    if (!span) return;
    getSelection().removeAllRanges();
    this.#selectSpan(span);
    this.#scrollToOffset(span.start === previousSpan.start ? span.end - 1 : span.start);
  }

  focusText() {
    this.#scroller.focus({ preventScroll: true });
  }

  focusSearch() {
    this.#search.focusInput();
  }

  #toCodeUnits({ start, end }) {
    return { start: this.#converter.toCodeUnits(start), end: this.#converter.toCodeUnits(end) };
  }

  /** Read a mouse selection when the drag ends, because `onSelect` may move the viewer under the pointer. */
  #observeSelection() {
    this.#scroller.onpointerdown = () => (this.#isDragging = true);
    for (const type of ["pointerup", "pointercancel"]) {
      document.addEventListener(type, () => {
        this.#isDragging = false;
        this.#readSelection();
      });
    }
    // Touch handles and caret browsing change the selection without pointer events.
    document.addEventListener("selectionchange", () => this.#isDragging || this.#readSelection());
  }

  #readSelection() {
    const selection = getSelection();
    if (!this.#chunks || selection.isCollapsed || !this.#scroller.contains(selection.anchorNode)) return;
    const untrimmedSpan = this.#chunks.getSpan(selection.getRangeAt(0));
    const span = untrimmedSpan && trimSpan(this.#document.text, untrimmedSpan);
    if (span) this.#selectSpan(span);
  }

  #selectSpan({ start, end }) {
    this.#span = { start, end };
    this.#setHighlight("answer", [this.#span]);
    const text = this.#document.text.slice(start, end);
    this.#onSelect({ start: this.#converter.toCodePoints(start), end: this.#converter.toCodePoints(end), text });
  }

  #setHighlight(name, spans) {
    const highlight = CSS.highlights.get(name); // Shared with the other viewers.
    for (const range of this.#ranges.get(name) ?? []) highlight.delete(range);
    this.#ranges.set(
      name,
      spans.map((span) => this.#chunks.createRange(span)),
    );
    for (const range of this.#ranges.get(name)) highlight.add(range);
  }

  /** Scroll `offset` into view. Repeats for `frameCount` frames, because chunks change height when first rendered. */
  #scrollToOffset(offset, frameCount = 3) {
    cancelAnimationFrame(this.#scrollFrame);
    const target = this.#chunks.createRange({ start: offset, end: offset + 1 }).getBoundingClientRect();
    const viewport = this.#scroller.getBoundingClientRect();
    const margin = viewport.height / 8;
    if (target.top < viewport.top + margin || target.bottom > viewport.bottom - 2 * margin) {
      this.#scroller.scrollTop += target.top - viewport.top - 3 * margin;
    }
    if (frameCount) this.#scrollFrame = requestAnimationFrame(() => this.#scrollToOffset(offset, frameCount - 1));
  }
}
