// Calls to the server. The token is sent as a header, never as a cookie, so no other site can use it.

const TOKEN = "tracefield.token";
// Every tab shares the token. If a link's is refused, as an earlier server's is, this comes back.
let replacedToken = null;

export class Problem extends Error {
  // A status of 0 means that the server did not answer.
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }

  get isOutage() {
    return this.status === 0 || this.status === 429 || this.status >= 502;
  }
}

export const hasToken = () => Boolean(localStorage.getItem(TOKEN));
export const setToken = (token) => localStorage.setItem(TOKEN, encodeURI(token));

// Moves the link's token out of the address bar, so that the URL is safe to share.
export function takeTokenFromLink() {
  const token = new URLSearchParams(location.search).get("token");
  if (token === null) return;
  replacedToken = localStorage.getItem(TOKEN);
  setToken(token);
  history.replaceState(null, "", location.pathname + location.hash);
}

export async function request(path, query = {}, options = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().map((item) => [name, item]),
  );
  const token = localStorage.getItem(TOKEN);
  const headers = { Authorization: `Bearer ${token}`, ...options.headers };
  const url = `v1/${path}?${new URLSearchParams(pairs)}`;
  const response = await answered(fetch(url, { ...options, headers }));
  if (response.ok) {
    replacedToken = null;
    return response;
  }
  if (response.status === 401) {
    if (replacedToken) localStorage.setItem(TOKEN, replacedToken);
    replacedToken = null;
    if (localStorage.getItem(TOKEN) !== token) return request(path, query, options);
    dispatchEvent(new Event("tracefield:unauthorized"));
  }
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Problem(response.status, detail);
}

export const answered = (promise) =>
  promise.catch(() => {
    throw new Problem(0, "The server does not answer.");
  });

export const get = async (...parts) => answered((await request(...parts)).json());

// Runs `task` when asked, one run at a time. However often it is asked meanwhile, it runs once
// more, so the last word is always the newest and a slow server is never flooded.
export function coalesced(task, onProblem, pauseMilliseconds = 0) {
  let running = null;
  let isAsked = false;
  async function run() {
    try {
      while (isAsked) {
        isAsked = false;
        await task().catch((error) => {
          if (!(error instanceof Problem)) throw error;
          onProblem(error);
        });
        await sleep(pauseMilliseconds);
      }
    } finally {
      running = null;
    }
  }
  return () => {
    isAsked = true;
    return (running ??= run());
  };
}

export const sleep = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
