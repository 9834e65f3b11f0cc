// Span editing by word, grapheme and sentence. Spans are `{start, end}` in UTF-16 code units; `direction` is 1 or -1.

const WINDOW_LENGTH = 3000; // Segmenting only around the offset keeps the cost independent of the text's length.

/** Return `span` without leading and trailing whitespace, or null if it is blank. */
export function trimSpan(text, { start, end }) {
  const content = text.slice(start, end);
  const trimmedStart = end - content.trimStart().length;
  return trimmedStart < end ? { start: trimmedStart, end: start + content.trimEnd().length } : null;
}

/** Return the non-blank segments around `offset`, in text order if `direction` is 1 and reversed if it is -1. */
function listSegments(text, offset, granularity, direction) {
  const windowStart = Math.max(0, offset - WINDOW_LENGTH);
  // Intl.Segmenter ends a sentence at every line break, but hard-wrapped text continues in lowercase.
  const content = text
    .slice(windowStart, offset + WINDOW_LENGTH)
    .replace(/\r?\n(?=\p{Ll})/gu, (lineBreak) => " ".repeat(lineBreak.length));
  const segments = Array.from(new Intl.Segmenter(undefined, { granularity }).segment(content), ({ index, segment }) =>
    trimSpan(text, { start: windowStart + index, end: windowStart + index + segment.length }),
  ).filter(Boolean);
  return direction > 0 ? segments : segments.reverse();
}

/** Move `edge` ("start" or "end") by one segment. If it passes the other edge, the result is that one segment. */
export function moveSpanEdge(text, span, edge, direction, granularity) {
  const segments = listSegments(text, span[edge], granularity, direction);
  const segment = segments.find((candidate) => (candidate[edge] - span[edge]) * direction > 0);
  if (!segment) return span;
  const movedSpan = { ...span, [edge]: segment[edge] };
  return movedSpan.start < movedSpan.end ? movedSpan : segment;
}

/** Return the next or previous sentence, or the enclosing one if `span` is only a part of it. */
export function findAdjacentSentence(text, span, direction) {
  const edge = direction > 0 ? "end" : "start";
  const sentences = listSegments(text, span[edge], "sentence", direction);
  return sentences.find((sentence) => (sentence[edge] - span[edge]) * direction > 0) ?? span;
}
