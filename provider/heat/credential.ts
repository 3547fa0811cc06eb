/** The credential for another cloud or project, from a secret in the caller's Barbican. */
import { z } from "zod";
import { withoutByteOrderMark } from "../formats/text";
import { InputError } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { type Credential, hasStatus, path, type Session } from "../openstack";

export const SECRET_FIELD = "context.credentialSecretId";
/** Only the id is taken from a reference. Its host is never called, since it would be sent the token. */
export const SECRET_REFERENCE =
  /^(?:https?:\/\/\S+\/secrets\/)?([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})\/?$/i;

const credentialSchema = z.object({
  auth_type: z.string().min(1).optional(),
  auth: z.record(z.string(), z.unknown()),
});

function credentialIn(payload: string): Credential | undefined {
  try {
    return credentialSchema.parse(JSON.parse(withoutByteOrderMark(payload)));
  } catch {
    return undefined;
  }
}

async function fetchPayload(caller: Session, id: string): Promise<string> {
  try {
    const options = { as: "text", headers: { accept: "*/*" } } as const;
    return await caller.service("key-manager").get<string>(path`/secrets/${id}/payload`, options);
  } catch (error) {
    const where = caller.location.label;
    if (hasStatus(error, 403)) {
      throw new InputError(SECRET_FIELD, `${where} may not read this secret. Use one of that project's.`);
    }
    if (!hasStatus(error, 404)) throw error;
    throw new InputError(
      SECRET_FIELD,
      `${where} has no such secret, or it is empty or has expired. Check the id.`,
    );
  }
}

/** A payload cannot change once it is stored, so one run fetches it once. */
const payloads = new Map<string, Promise<string>>();

export async function storedCredential(caller: Session, reference: string, operation: Operation) {
  const id = reference.replace(SECRET_REFERENCE, "$1");
  const key = JSON.stringify([caller.location.key, caller.userId, id]);
  // Another operation's fetch may have failed, or met that operation's deadline.
  const fetch = () => fetchPayload(caller, id);
  const payload = payloads.get(key)?.catch(fetch) ?? fetch();
  payloads.set(key, payload);
  const credential = credentialIn(await payload);
  if (!credential) {
    const form = '{"auth_type": "v3password", "auth": {"auth_url": …}}';
    throw new InputError(SECRET_FIELD, `the secret's payload is not a credential. Store JSON like ${form}.`);
  }
  const secrets = Object.entries(credential.auth).filter(([name]) => /password|secret|token|key/.test(name));
  operation.hide(secrets.map(([, value]) => value));
  return credential;
}
