/** Values as they travel between the engine and a provider. */
import assert from "node:assert/strict";

const SECRET_KEY = "4dabf18193072939515e22adb298388d";

export const isSecret = (value) => typeof value === "object" && value !== null && SECRET_KEY in value;

/** What a dynamic provider is handed: plain text, and maps in no particular order. */
export function revealed(value) {
  if (isSecret(value)) return revealed(value.value);
  if (Array.isArray(value)) return value.map(revealed);
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([key, child]) => [key, revealed(child)]));
}

/** The text of a value as someone without the passphrase would read it. */
export const inClear = (value) =>
  JSON.stringify(value, (_, part) => (isSecret(part) ? "[secret]" : part)) ?? "";

/** Fails as the host does on a value that protobuf cannot carry. */
export function sendable(value) {
  JSON.stringify(value, (key, part) => {
    assert.notEqual(part, undefined, `the provider returned undefined at "${key}"`);
    return part;
  });
  return value;
}

/** Asserts that `text` holds `marker` neither plainly nor inside base64, at any alignment. */
export function assertNoTrace(marker: string, text: string) {
  const encoded = [0, 1, 2].map((skip) => Buffer.from(marker).subarray(skip).toString("base64").slice(0, -4));
  for (const spelling of [marker, ...encoded]) {
    const at = text.indexOf(spelling);
    assert.equal(at, -1, `a secret shows in: ${text.slice(Math.max(0, at - 120), at + 120)}`);
  }
}
