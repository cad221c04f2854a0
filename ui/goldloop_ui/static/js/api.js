import { LANGUAGE, _ } from "./words.js";

const TIMEOUT_MS = 30_000;
const { api, project } = document.body.dataset;

export const API = api;
export const CSRF = { "X-CSRF-Token": document.querySelector("meta[name=csrf-token]").content };
const HEADERS = { ...CSRF, "X-Goldloop-Language": LANGUAGE };

export const projectPage = (name = project) => `/projects/${encodeURIComponent(name)}`;
export const projectApi = (name = project) => API + projectPage(name);

/** A request that failed. Its status is 0 if the server was not reached. */
export class ApiError extends Error {
  constructor(status, body) {
    let message = status
      ? _("The server answered %(status)s.", { status })
      : _("The server cannot be reached.");
    try {
      message = JSON.parse(body).error ?? message;
    } catch {
      // A proxy's error page is not JSON.
    }
    super(message);
    this.status = status;
  }
}

export async function request(method, url, body) {
  let response, text;
  try {
    response = await fetch(url, {
      method,
      headers: body ? { ...HEADERS, "Content-Type": "application/json" } : HEADERS,
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    text = await response.text();
  } catch {
    throw new ApiError(0);
  }
  if (!response.ok) throw new ApiError(response.status, text);
  return JSON.parse(text);
}
