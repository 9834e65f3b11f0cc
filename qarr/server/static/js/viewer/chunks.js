// A document as a list of block elements, so that the browser lays out only those near the viewport.

import { createElement } from "../dom.js";
import { findPartitionPoint } from "./offsets.js";

const MAX_CHUNK_LENGTH = 4000;
const ESTIMATED_LINE_LENGTH = 80;

/** Return the end of the chunk at `start`: after a line break if possible, else after a space, else a grapheme. */
function findChunkEnd(text, start, pageEnd) {
  if (pageEnd - start <= MAX_CHUNK_LENGTH) return pageEnd;
  const content = text.slice(start, start + MAX_CHUNK_LENGTH + 2);
  const length =
    content.lastIndexOf("\n", MAX_CHUNK_LENGTH) + 1 ||
    content.lastIndexOf(" ", MAX_CHUNK_LENGTH) + 1 ||
    new Intl.Segmenter().segment(content).containing(MAX_CHUNK_LENGTH).index;
  return start + (length || MAX_CHUNK_LENGTH);
}

/** Maps between DOM ranges and spans in UTF-16 code units. Each chunk is one text node of unchanged length. */
export class ChunkedText {
  #chunks = [];

  constructor(container, text, pageOffsets) {
    const displayText = text.replace(/\r(?!\n)|[\v\f]/g, "\n");
    const pageEnds = [...pageOffsets.slice(1), text.length];
    let start = 0;
    for (const [pageIndex, pageEnd] of pageEnds.entries()) {
      const pageStart = start;
      while (start < pageEnd) {
        const end = findChunkEnd(displayText, start, pageEnd);
        const node = new Text(displayText.slice(start, end));
        const element = createElement("div.chunk", { dir: "auto" }, node);
        const lineCount = node.data.split("\n").length + node.length / ESTIMATED_LINE_LENGTH;
        element.style.containIntrinsicBlockSize = `auto ${Math.round(lineCount)}lh`;
        if (pageOffsets.length > 1 && start === pageStart) element.dataset.page = pageIndex + 1;
        this.#chunks.push({ start, end, node, element });
        start = end;
      }
    }
    container.replaceChildren(...this.#chunks.map((chunk) => chunk.element));
  }

  #findChunk(predicate) {
    const index = findPartitionPoint(this.#chunks.length - 1, (chunkIndex) => !predicate(this.#chunks[chunkIndex]));
    return this.#chunks[index];
  }

  createRange({ start, end }) {
    const startChunk = this.#findChunk((chunk) => chunk.end > start);
    const endChunk = this.#findChunk((chunk) => chunk.end >= end);
    const range = new Range();
    range.setStart(startChunk.node, Math.min(start - startChunk.start, startChunk.node.length));
    range.setEnd(endChunk.node, Math.min(end - endChunk.start, endChunk.node.length));
    return range;
  }

  /** Return the span of the part of `range` inside the document, or null if they are disjoint. */
  getSpan(range) {
    const chunks = this.#chunks.filter((chunk) => range.intersectsNode(chunk.node));
    if (!chunks.length) return null;
    const [startChunk, endChunk] = [chunks[0], chunks.at(-1)];
    return {
      start: startChunk.start + (range.startContainer === startChunk.node ? range.startOffset : 0),
      end: range.endContainer === endChunk.node ? endChunk.start + range.endOffset : endChunk.end,
    };
  }

  /** Return the offset of the first character below the viewport coordinate `top`. */
  findOffsetBelow(top) {
    const { start, end } = this.#findChunk((chunk) => chunk.element.getBoundingClientRect().bottom > top);
    const isAbove = (index) => this.createRange({ start: start + index, end }).getClientRects()[0]?.top < top;
    return start + findPartitionPoint(end - start, isAbove);
  }
}
