// The cross-validated scores of the trained model that is being served.

import { createNotice } from "../components.js";
import { createElement, createIcon } from "../dom.js";
import { formatCount } from "../format.js";

const LOWER_SCORE_MESSAGE =
  "The score is lower after training. Add labels and train again, or restart the server with --no-resume to use the base model.";

function createScore(name, estimate, [low, high]) {
  const track = createElement("span.score-track", { ariaHidden: "true" });
  for (const [property, value] of Object.entries({ estimate, low, high }))
    track.style.setProperty(`--${property}`, `${value}%`);
  return createElement(
    `div.score.${name.toLowerCase()}`,
    {},
    createElement("span", {}, name),
    createElement("strong", {}, estimate.toFixed(1)),
    track,
    createElement("span.caption", {}, `${low.toFixed(1)} to ${high.toFixed(1)}`),
  );
}

export function createResultElements(result) {
  const badge = createElement("span.badge.success", {}, createIcon("check"), "In use");
  const explanation = `Cross-validated F1 from 0 to 100, with its confidence interval, on ${formatCount(result.label_count, "label")}.`;
  return [
    createElement("div.row", {}, createElement("h2.grow", {}, "Your trained model"), badge),
    createElement("p.caption", {}, explanation),
    createScore("Before", result.f1_before, result.interval_before),
    createScore("After", result.f1_after, result.interval_after),
    result.f1_after < result.f1_before && createNotice("warning", LOWER_SCORE_MESSAGE),
    createElement("ul.train-summary", {}, ...result.summary.map((sentence) => createElement("li", {}, sentence))),
    createElement(
      "p.caption",
      {},
      "Use it in other commands with ",
      createElement("code", {}, `--model ${result.path}`),
    ),
  ];
}
