// Calls to the JSON API. A refusal becomes an error that carries the server's own words.
export async function call(path, fields) {
  const pairs = Object.entries(fields ?? {}).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => [name, one]),
  );
  const options = fields && { method: "POST", body: new URLSearchParams(pairs) };
  const response = await fetch(path, { ...options, headers: { Accept: "application/json" } }).catch(() => {
    throw new Error("The server did not answer.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? `The server answered ${response.status}.`);
  return answer;
}

export async function fetchPage(address) {
  const response = await fetch(address, { cache: "no-store" });
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}
