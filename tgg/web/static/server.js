// Calls to the server, one at a time, so that answers arrive in the order in which they were given.

const NOTHING_LOST = "Every label shown as done is saved.";
const STOPPED = `The server does not answer. Start tgg label again, and open its new address. ${NOTHING_LOST}`;
const RESTARTED = `The server has restarted. Open the new address that tgg label printed. ${NOTHING_LOST}`;
// Each tab undoes only its own steps. Its name outlives a reload.
const by = (sessionStorage.tab ??= `${Math.random()}`);
let queue = Promise.resolve();

// Runs `work` after all earlier work, and gives the message of its error, or "".
export function inTurn(work) {
  return (queue = queue.then(work).then(() => "", (error) => error.message));
}

// By POST if there is a body.
export async function call(path, body) {
  const sent = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ ...body, by }) };
  const response = await fetch(path, body ? sent : {}).catch(() => Promise.reject(new Error(STOPPED)));
  if (response.status === 403) throw new Error(RESTARTED);
  const found = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(found.error ?? `The server failed (${response.status}). See its terminal.`);
  return found;
}
