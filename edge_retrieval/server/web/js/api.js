// The server, as docs/http-api.md describes it.

const PATIENCE_MS = 120_000;

export class ApiError extends Error {
  /** `status` is 0 when the server could not be reached. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Takes the token out of the address bar, where it would be seen, bookmarked and shared. */
export function takeToken() {
  const token = new URLSearchParams(location.search).get("token");
  if (token) history.replaceState(null, "", location.pathname);
  return token;
}

export async function request(method, path, { query = {}, body, token } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const address = given.length ? `${path}?${new URLSearchParams(given)}` : path;
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  let response;
  try {
    response = await fetch(address, { method, body, headers, signal: AbortSignal.timeout(PATIENCE_MS) });
  } catch {
    throw new ApiError(0, "The guide cannot be reached. Check your connection to it");
  }
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new ApiError(response.status, refusal.error ?? response.statusText);
}

export const json = async (...args) => (await request(...args)).json();
export const itemPath = (item) => `/api/items/${encodeURIComponent(item)}`;
export const pictureAddress = ({ item, reference }) => `${itemPath(item)}/pictures/${encodeURIComponent(reference)}`;

export const getPack = () => json("GET", "/api/pack");
export const getItem = (item) => json("GET", itemPath(item));
export const locate = (body, query) => json("POST", "/api/locate", { body, query });
export const search = (body, region) => json("POST", "/api/search", { body, query: { region } });
export const preview = async (body) => (await request("POST", "/api/preview", { body })).blob();
