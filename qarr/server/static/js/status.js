// The server's status, polled so that changes by other tabs and by training appear.

import { RequestSequence, requestJson } from "./api.js";

const POLL_INTERVAL_MS = 2000;
const requests = new RequestSequence();
const listeners = [];
let pollTimer;

/** The latest response of /api/status, or null before the first. */
export let serverStatus = null;
/** The error of the latest poll, or null if it succeeded. */
export let connectionError = null;

/** Call `listener` whenever `serverStatus` or `connectionError` changes. */
export const addStatusListener = (listener) => listeners.push(listener);

const serializeState = () => JSON.stringify([serverStatus, connectionError?.message]);

/** Fetch the status now, and again after each POLL_INTERVAL_MS. Never rejects on a failed request. */
export async function refreshStatus() {
  clearTimeout(pollTimer);
  const isLatest = requests.startRequest();
  const [result] = await Promise.allSettled([requestJson("/api/status")]);
  if (!isLatest()) return;
  pollTimer = setTimeout(refreshStatus, POLL_INTERVAL_MS);
  const previousState = serializeState();
  serverStatus = result.value ?? serverStatus;
  connectionError = result.reason ?? null;
  if (serializeState() !== previousState) for (const listener of listeners) listener();
}
