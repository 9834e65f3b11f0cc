// The server counts Unicode code points. JavaScript strings and DOM ranges count UTF-16 code units.

/** Return the number of leading indexes in [0, length) that satisfy the monotone `predicate`. */
export function findPartitionPoint(length, predicate) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (predicate(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Converts offsets into one text between code points and code units. */
export class OffsetConverter {
  #pairOffsets; // The code unit offset of each surrogate pair.

  constructor(text) {
    this.#pairOffsets = Array.from(text.matchAll(/[\u{10000}-\u{10ffff}]/gu), (match) => match.index);
  }

  toCodeUnits(offset) {
    return offset + findPartitionPoint(this.#pairOffsets.length, (index) => this.#pairOffsets[index] - index < offset);
  }

  toCodePoints(offset) {
    return offset - findPartitionPoint(this.#pairOffsets.length, (index) => this.#pairOffsets[index] < offset);
  }
}
