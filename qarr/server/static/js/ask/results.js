// One entry of the Ask screen's ranked answers.

import { createAnswerBadge } from "../components.js";
import { createElement, createIcon } from "../dom.js";
import { formatLocation } from "../format.js";

const MAX_PREFIX_WORD_COUNT = 8;

/** Shorten `before` to its last words, so that the answer is within the snippet's visible lines. */
function shortenPrefix(before) {
  const words = before.split(/(?<=\s)(?=\S)/);
  return words.length > MAX_PREFIX_WORD_COUNT ? `… ${words.slice(-MAX_PREFIX_WORD_COUNT).join("")}` : before;
}

export function createResult(candidate, onclick) {
  const { answer, before, after } = candidate;
  const location = formatLocation(candidate);
  const button = createElement(
    "button.option.result",
    { onclick },
    createElement(
      "span.row.result-heading",
      {},
      createElement("strong.grow.clamp", { dir: "auto" }, answer),
      createAnswerBadge(candidate),
    ),
    createElement(
      "span.caption.clamp",
      { dir: "auto" },
      shortenPrefix(before),
      createElement("mark", {}, answer),
      after,
    ),
    createElement(
      "span.row.caption",
      {},
      createIcon("document"),
      createElement("span.truncate.path", { title: location }, createElement("bdi", { dir: "ltr" }, location)),
    ),
  );
  return createElement("li", {}, button);
}
