// Asking the server. A refusal becomes an error that carries its `status`.
export const parsePage = (html) => new DOMParser().parseFromString(html, "text/html");

/** The server's own words on a page that refuses something, if it is one of ours. */
export const causeIn = (html) => parsePage(html).querySelector("[role=alert]")?.textContent;

/** `fetch` refuses a bare path if the page was opened with a password in its address. */
export function request(address, options) {
  const { pathname, search } = new URL(address, location.origin);
  return fetch(location.origin + pathname + search, options).catch(() => {
    throw new Error("The server did not answer.");
  });
}

function refusal({ status }, words) {
  return Object.assign(new Error(words ?? `The server answered ${status}.`), { status });
}

/** The JSON API. With `fields`, it is a POST. */
export async function call(path, fields) {
  const pairs = Object.entries(fields ?? {}).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => [name, one]),
  );
  const options = fields && { method: "POST", body: new URLSearchParams(pairs) };
  const response = await request(path, { ...options, headers: { Accept: "application/json" } });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw refusal(response, answer.error);
  return answer;
}

export async function fetchPage(address) {
  const response = await request(address, { cache: "no-store" });
  if (!response.ok) throw refusal(response);
  return parsePage(await response.text());
}
