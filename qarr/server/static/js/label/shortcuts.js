// Maps key presses on the Label screen to commands.

import { findAdjacentSentence, moveSpanEdge } from "../viewer/spans.js";

// Holding one of these keys down must not repeat its command.
const SINGLE_PRESS_COMMANDS = {
  enter: "acceptDraft",
  n: "saveNoAnswer",
  s: "skipItem",
  u: "undoAction",
  q: "openQuestions",
  r: "openReview",
};
const DIRECTIONS = { arrowleft: -1, arrowright: 1, arrowup: -1, arrowdown: 1, k: -1, j: 1 };

/** Return the function that `event` requests, built from `commands`, or null if `event` is not a shortcut. */
export function findShortcut(event, commands) {
  const hasCommandModifier = event.ctrlKey || event.metaKey;
  const isUndoChord = hasCommandModifier && !event.shiftKey && event.key.toLowerCase() === "z";
  if (hasCommandModifier && !isUndoChord) return null;
  const key = isUndoChord ? "u" : event.key.toLowerCase();
  const direction = DIRECTIONS[key];
  if (key === "arrowleft" || key === "arrowright") {
    const [edge, granularity] = [event.shiftKey ? "end" : "start", event.altKey ? "grapheme" : "word"];
    return () => commands.editDraft((text, span) => moveSpanEdge(text, span, edge, direction, granularity));
  }
  if (event.altKey || (key === "enter" && event.target.closest("a, button"))) return null;
  if (key === "arrowup" || key === "arrowdown") {
    return () => commands.editDraft((text, span) => findAdjacentSentence(text, span, direction));
  }
  if (direction) return () => commands.cycleCandidates(direction);
  if (/^[1-9]$/.test(key)) return () => commands.selectCandidate(Number(key) - 1);
  if (key === "/") return commands.focusSearch;
  if (key in SINGLE_PRESS_COMMANDS) return () => event.repeat || commands[SINGLE_PRESS_COMMANDS[key]]();
  return null;
}
