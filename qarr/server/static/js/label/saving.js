// Saving a label, including the dialog that resolves a conflict with another tab or program.

import { getPairKey, requestJson } from "../api.js";
import { getElement } from "../dom.js";
import { formatAnswer } from "../format.js";

/** Resolve to "overwrite", "keep", or "" if the user closes the dialog. */
function promptForResolution(storedLabel, draft) {
  const dialog = getElement("conflict-dialog");
  getElement("conflict-stored").textContent = storedLabel ? formatAnswer(storedLabel.answer) : "Deleted";
  getElement("conflict-draft").textContent = formatAnswer(draft.answer);
  dialog.returnValue = "";
  dialog.showModal();
  dialog.focus(); // With a button focused, a repeated Enter would choose it unread.
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

/** Save `draft` over the label `version`. Return `{outcome: "saved", label, change}`, or the outcome "kept" or "cancelled". */
export async function saveLabel(pair, draft, version) {
  try {
    const response = await requestJson("/api/labels", {
      ...getPairKey(pair),
      start: draft.start,
      end: draft.end,
      version,
    });
    return { outcome: "saved", ...response };
  } catch (error) {
    if (!error.isVersionConflict) throw error;
    const resolution = await promptForResolution(error.body.label, draft);
    if (resolution === "overwrite") return saveLabel(pair, draft, error.body.label?.version);
    return { outcome: resolution === "keep" ? "kept" : "cancelled" };
  }
}
