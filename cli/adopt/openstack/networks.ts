/** The networks, security groups and floating IP of a server or a container. */
import { InputError } from "../../../provider/lifecycle/errors";
import {
  type Listed,
  namesOf,
  resolveNetwork,
  resolveSecurityGroup,
  type Session,
} from "../../../provider/openstack";
import type { FloatingIp } from "../../../provider/openstack/floating-ip";

type Resolve = (session: Session, reference: string, field: string) => Promise<Listed>;

/** Its name, unless that would mean another object too. */
export async function nameOrId(session: Session, resolve: Resolve, { id, name }: Listed): Promise<string> {
  if (!name) return id;
  try {
    return (await resolve(session, name, "")).id === id ? name : id;
  } catch (error) {
    if (error instanceof InputError) return id;
    throw error;
  }
}

export async function networkEntry(session: Session, id: string): Promise<{ network: string }> {
  const [network = { id }] = await namesOf(session, "networks", [id]);
  return { network: await nameOrId(session, resolveNetwork, network) };
}

/** Nothing for the group that a program gets by naming none. */
export async function groupNames(session: Session, ids: string[]): Promise<string[] | undefined> {
  const groups = await namesOf(session, "security-groups", ids);
  const names = await Promise.all(groups.map((group) => nameOrId(session, resolveSecurityGroup, group)));
  return names.join() === "default" ? undefined : names.sort();
}

export function floatingIpOf([first, ...others]: FloatingIp[]) {
  return {
    floatingIp: first && { address: first.floating_ip_address },
    unmanaged: others.map((one) => `the floating IP ${one.floating_ip_address}`),
  };
}
