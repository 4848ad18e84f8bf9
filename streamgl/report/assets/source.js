// Where the documents of documents.py come from: out of this file, or from the console's API.

const embedded = JSON.parse($("data").textContent);
const isLive = embedded === null;
const PARAMETERS = { overview: "showing", sensor: "node", graph: "sample", links: "sample" };
const PATIENCE_MS = 15_000;

class Refusal extends Error {
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

async function unpack(path, wanted) {
  const [, , packed] = embedded.find(([kind, key]) => kind === path && key === wanted);
  if (typeof packed !== "string") return packed;
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** A relative address, so that the page also works under a proxy's prefix. */
async function request(path, parameters, { headers, ...options } = {}) {
  const token = sessionStorage.getItem("token");
  const answer = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, {
    headers: { ...headers, ...(token && { Authorization: `Bearer ${token}` }) },
    signal: AbortSignal.timeout(PATIENCE_MS),
    ...options,
  });
  if (answer.ok || answer.status === 304) return answer;
  throw new Refusal(answer.status, (await answer.json()).error);
}

/** The document at `path`. Given the `known` one, it may be that very object. */
async function ask(network, path, key = null, known = null) {
  if (!isLive) return known ?? unpack(path, key);
  const parameters = { ...(network !== null && { network }), ...(key !== null && { [PARAMETERS[path]]: key }) };
  const answer = await request(path, parameters, { headers: known?.tag && { "If-None-Match": known.tag } });
  return answer.status === 304 ? known : { ...(await answer.json()), tag: answer.headers.get("ETag") };
}

function act(network, action, target) {
  const headers = { "Content-Type": "application/json" };
  return request("actions", { network }, { method: "POST", headers, body: JSON.stringify({ action, target }) });
}
