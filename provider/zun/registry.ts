/** The entry in Zun that holds the login of `registry: { domain, username, password }`. It goes with its container. */
import type { Context } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import { NONCE_LABEL } from "../lifecycle/marks";
import { onlyMatch, type Session } from "../openstack";
import { type Container, Zun } from "./api";
import type { Inputs } from "./fields";

export type Login = Exclude<Inputs["registry"], string | undefined>;

export const loginIn = ({ registry }: Partial<Inputs>): Login | undefined =>
  typeof registry === "object" ? registry : undefined;

/** An entry has no labels, so its name is its mark. It is on users' objects: never change it. */
export const registryName = (nonce: string): string => `pulumi-${nonce}`;

/** The name that the container's entry has, if it is one of ours. */
export function ownRegistryName({ labels, registry_id: id }: Container): string | undefined {
  const nonce = labels?.[NONCE_LABEL];
  return id && nonce ? registryName(nonce) : undefined;
}

export async function resolveRegistry(session: Session, reference: string): Promise<string> {
  const all = await (await Zun.of(session)).registries();
  const matches = all.filter(({ uuid, name }) => uuid === reference.toLowerCase() || name === reference);
  const ids = matches.map(({ uuid }) => ({ id: uuid }));
  const found = onlyMatch(ids, "registry login", reference, "registry");
  if (found) return found.id;
  throw new InputError(
    "registry",
    `Zun has no registry with the name or id "${reference}". Give one from \`openstack appcontainer registry ` +
      "list`, or give { domain, username, password }.",
  );
}

/** Makes the entry, or brings that of an earlier try up to date. */
export async function provideRegistry(zun: Zun, name: string, login: Login): Promise<string> {
  const [earlier] = await zun.registries(name);
  if (!earlier) return (await zun.addRegistry({ name, ...login })).uuid;
  await zun.changeRegistry(earlier.uuid, login);
  return earlier.uuid;
}

/** An imported container's entry is someone else's, and is left as it is. */
export async function updateRegistry(zun: Zun, container: Container, login: Login): Promise<void> {
  const name = ownRegistryName(container);
  for (const { uuid } of name ? await zun.registries(name) : []) await zun.changeRegistry(uuid, login);
}

/** Zun cannot show a container whose entry has gone, so one that is in use stays. */
export async function removeRegistry(context: Context<Session>, zun: Zun, name: string): Promise<void> {
  for (const { uuid } of await zun.registries(name)) {
    const user = (await zun.list()).find(({ registry_id }) => registry_id === uuid);
    if (user) context.warn(`The registry ${name} is kept, since the container ${user.uuid} uses it.`);
    else await zun.deleteRegistry(uuid);
  }
}
