// Requests to the server, with authentication and retries while its queue is full.

import { getToken, promptForToken } from "./shell/token.js";

const MAX_RETRY_COUNT = 5;

export class ApiError extends Error {
  /** `status` is 0 if the server is unreachable. `body` is the parsed error response. */
  constructor(message, status = 0, body = {}) {
    super(message);
    Object.assign(this, { status, body });
  }

  get isVersionConflict() {
    return this.status === 409 && this.body.error?.field === "version";
  }
}

/** Send a GET request, or a POST request if `body` is given. Return the response, or throw ApiError. */
export async function sendRequest(path, body, retryCount = 0) {
  const token = getToken();
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(body && { "Content-Type": "application/json" }),
    },
    body: JSON.stringify(body),
    cache: "no-store",
  }).catch(() => {
    throw new ApiError("The server is unreachable. Check that qarr serve is running.");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    if (token === getToken()) await promptForToken();
    return sendRequest(path, body, retryCount);
  }
  if (response.status === 503 && retryCount < MAX_RETRY_COUNT) {
    const delaySeconds = Number(response.headers.get("Retry-After")) || 1;
    await new Promise((resolve) => setTimeout(resolve, 1000 * delaySeconds));
    return sendRequest(path, body, retryCount + 1);
  }
  const errorBody = await response.json().catch(() => ({}));
  const message = errorBody.error?.message ?? `The server responded with HTTP status ${response.status}.`;
  throw new ApiError(message, response.status, errorBody);
}

export const requestJson = async (path, body) => (await sendRequest(path, body)).json();

export const fetchDocument = (id) => requestJson(`/api/documents/${encodeURIComponent(id)}`);

/** Return the fields of an answer or pair that identify it in a request. */
export const getPairKey = ({ document_id, question }) => ({ document_id, question });

/** Lets asynchronous code detect that a later call has superseded it. */
export class RequestSequence {
  #latestId = 0;

  /** Supersede earlier requests. Return a function that tells whether this one is still the latest. */
  startRequest() {
    const id = ++this.#latestId;
    return () => id === this.#latestId;
  }
}
