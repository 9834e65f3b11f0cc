// The dialog that adds and removes questions.

import { requestJson } from "../api.js";
import { reportErrors } from "../components.js";
import { createElement, createIconButton, getElement } from "../dom.js";
import { refreshStatus, serverStatus } from "../status.js";

/** Open the dialog. `onRemove({question})` is called after a question is removed. */
export function openQuestionsDialog(onRemove) {
  const input = getElement("new-question");

  function renderQuestions(questions) {
    const entries = questions.map((question) => {
      const button = createIconButton(
        "delete",
        `Remove “${question}”`,
        reportErrors(() => removeQuestion(question)),
      );
      return createElement("li", {}, createElement("span.grow", { dir: "auto" }, question), button);
    });
    const hint = createElement(
      "li.caption",
      {},
      "No questions yet. Ask for something that a document states in its own words.",
    );
    getElement("question-list").replaceChildren(...(entries.length ? entries : [hint]));
  }

  async function changeQuestions(path, question) {
    renderQuestions((await requestJson(path, { question })).questions);
    input.focus();
    await refreshStatus();
  }

  async function removeQuestion(question) {
    await changeQuestions("/api/questions/delete", question);
    onRemove({ question });
  }

  getElement("question-form").onsubmit = reportErrors(async (event) => {
    event.preventDefault();
    const question = input.value;
    if (!question.trim()) return;
    input.value = ""; // Cleared first, so that the user can type the next question at once.
    await changeQuestions("/api/questions", question).catch((error) => {
      input.value ||= question;
      throw error;
    });
  });
  renderQuestions(serverStatus.questions);
  getElement("questions-dialog").showModal();
}
