// How many labels training needs. `qarr train` enforces the minimums; the page only explains them in advance.

import { serverStatus } from "../status.js";

export const MIN_LABEL_COUNT = 8;
export const MIN_DOCUMENT_COUNT = 2;
export const RECOMMENDED_LABEL_COUNT = 32;

export const hasEnoughLabels = () =>
  serverStatus.label_count >= MIN_LABEL_COUNT && serverStatus.labelled_document_count >= MIN_DOCUMENT_COUNT;
