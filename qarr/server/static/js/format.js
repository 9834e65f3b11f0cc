// Numbers and answers as display text.

export const formatNumber = (value) => value.toLocaleString("en");

export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

export const formatPercent = (fraction) => (fraction < 0.005 ? "<1%" : `${Math.round(100 * fraction)}%`);

export const formatAnswer = (text) => text || "No answer";

export const formatLocation = (answer) =>
  [answer.document ?? "Pasted text", answer.page && `page ${answer.page}`].filter(Boolean).join(" · ");
