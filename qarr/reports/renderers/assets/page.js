"use strict";
// Text from the data is inserted only as text nodes, never as HTML.

const PAGE_SIZE = 20;
const formatCount = new Intl.NumberFormat("en").format;
const OUTCOMES = {
  all: () => true,
  correct: (answer) => answer.f1 === 100,
  partial: (answer) => answer.f1 > 0 && answer.f1 < 100,
  incorrect: (answer) => answer.f1 === 0,
  better: (answer, other) => other && answer.f1 > other.f1,
  worse: (answer, other) => other && answer.f1 < other.f1,
};

function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function highlightSpans(text, gold, predicted) {
  // The offsets count code points, and a JavaScript string counts UTF-16 units.
  const characters = Array.from(text);
  const boundaries = [...new Set([0, characters.length, ...gold.flat(), ...predicted.flat()])].sort((a, b) => a - b);
  return boundaries.slice(1).map((end, index) => {
    const start = boundaries[index];
    const isCovered = (spans) => spans.some(([spanStart, spanEnd]) => spanStart <= start && end <= spanEnd);
    const classes = [isCovered(gold) && "gold", isCovered(predicted) && "predicted"].filter(Boolean).join(" ");
    const segment = characters.slice(start, end).join("");
    return classes ? createElement("mark", classes, segment) : segment;
  });
}

function renderAnswerLine(role, className, answer) {
  const name = createElement("span", "role", role);
  if (!answer) return [name, createElement("span", "absent", "left out: it was trained on"), createElement("span", "")];
  const outcome = ["correct", "partial", "incorrect"].find((key) => OUTCOMES[key](answer));
  return [
    name,
    answer.text ? createElement("span", className, answer.text) : createElement("span", "absent", "no answer"),
    createElement("span", `score ${outcome}`, `F1 ${Math.round(answer.f1)}`),
  ];
}

function renderQuestion({ question, answer, other }, passage, isComparing) {
  const gold = question.gold.flatMap((text, index) => (index ? [createElement("span", "role", " or "), text] : [text]));
  const answers = createElement(
    "div",
    "answers",
    createElement("span", "role", "Expected"),
    gold.length ? createElement("span", "expected", ...gold) : createElement("span", "expected absent", "no answer"),
    ...renderAnswerLine("Answered", "answer", answer),
    ...(isComparing ? renderAnswerLine("The other", "other", other) : []),
  );
  const confidence = answer.confidence >= 0 && `confidence ${(answer.confidence / 100).toFixed(2)}`;
  const metadata = [question.type, confidence, question.id].filter(Boolean).join(" · ");
  const heading = createElement("p", "question", question.text);
  return createElement(
    "li",
    "",
    createElement("div", "", heading, answers, createElement("p", "metadata", metadata)),
    createElement("p", "passage", ...highlightSpans(passage, question.spans, answer.spans)),
  );
}

function addTrialOptions(select, trials, selectedIndex) {
  trials.forEach((trial, index) => select.add(new Option(`${trial.run}: ${trial.name}`, index)));
  select.value = selectedIndex;
}

function initializeBrowser(root) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const [form, list, status] = ["form", "ol", "output"].map((tag) => root.querySelector(tag));
  const [previous, next] = root.querySelectorAll("button");
  const controls = form.elements;
  const passages = data.passages.map((text) => text.toLowerCase());
  let matches = [];
  let pageStart = 0;

  function getAnswer(trial, index) {
    const stored = trial && data.questions[index].answers[trial.answers[index]];
    return stored && { text: stored[0], f1: stored[1], spans: stored[2], confidence: trial.confidence[index] };
  }

  function applyFilters() {
    const [selected, compared] = [controls.selected, controls.compared].map((select) => data.trials[select.value]);
    for (const option of controls.outcome.options) option.disabled = !compared && /better|worse/.test(option.value);
    if (controls.outcome.selectedOptions[0].disabled) controls.outcome.value = "all";
    const [type, outcome] = [controls.type.value, OUTCOMES[controls.outcome.value]];
    const query = controls.search.value.trim().toLowerCase();
    const matchesQuery = ({ question, answer }) =>
      passages[question.passage].includes(query) ||
      [question.id, question.text, answer.text, ...question.gold].some((text) => text.toLowerCase().includes(query));
    matches = data.questions
      .map((question, index) => ({ question, answer: getAnswer(selected, index), other: getAnswer(compared, index) }))
      .filter((item) => item.answer && (!type || item.question.type === type))
      .filter((item) => outcome(item.answer, item.other) && matchesQuery(item));
    const direction = { test: 0, descending: -1, ascending: 1 }[controls.order.value];
    matches.sort((a, b) => direction * (a.answer.confidence - b.answer.confidence));
    renderPage(0);
  }

  function renderPage(startIndex) {
    pageStart = startIndex;
    const page = matches.slice(pageStart, pageStart + PAGE_SIZE);
    const isComparing = controls.compared.value !== "-1";
    const items = page.map((item) => renderQuestion(item, data.passages[item.question.passage], isComparing));
    list.replaceChildren(...items);
    for (const passage of list.querySelectorAll(".passage")) {
      const mark = passage.querySelector(".predicted") ?? passage.querySelector("mark");
      if (mark) passage.scrollTop = mark.offsetTop - passage.clientHeight / 2;
    }
    const [start, end, total] = [pageStart + 1, pageStart + page.length, matches.length].map(formatCount);
    status.textContent = matches.length ? `${start}–${end} of ${total}` : "No question matches";
    previous.disabled = pageStart === 0;
    next.disabled = pageStart + PAGE_SIZE >= matches.length;
  }

  function movePage(offset) {
    renderPage(pageStart + offset);
    if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
  }

  addTrialOptions(controls.selected, data.trials, data.selected);
  addTrialOptions(controls.compared, data.trials, data.compared);
  form.addEventListener("input", applyFilters);
  form.addEventListener("submit", (event) => event.preventDefault());
  previous.addEventListener("click", () => movePage(-PAGE_SIZE));
  next.addEventListener("click", () => movePage(PAGE_SIZE));
  applyFilters();
}

document.querySelectorAll(".browser").forEach(initializeBrowser);
