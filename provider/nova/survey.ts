/** Gathers what the services hold about one server. */
import type { Context, Existing, Observation } from "../lifecycle/definition";
import { done, failed, pending, waitFor } from "../lifecycle/wait";
import { findVolume, namesOf, type Session } from "../openstack";
import { describeWanted } from "./addresses";
import { type Aliases, withNames } from "./aliases";
import { attachedVolumes, findServer, getServer, portsOf, type Server } from "./api";
import { warnOfVolumes } from "./delete";
import { floatingIpsOn, warnOfFloatingIps } from "../openstack/floating-ip";
import { type Memory, observe, outputsOf, type Survey } from "./observe";
import { findFlavor, findImage } from "./references";
import type { Inputs, Outputs } from "./schema";
import { troubleWith } from "./status";

async function survey(session: Session, server: Server, aliases: Aliases): Promise<Survey> {
  const ports = await portsOf(session, server.id);
  return { server, ports, floatingIps: await floatingIpsOn(session, ports), aliases };
}

/** A survey that also knows a name for all that the server uses. */
export async function surveyWithNames(
  session: Session,
  server: Server,
  known: Aliases = {},
): Promise<Survey> {
  const found = await survey(session, server, known);
  const { ports, floatingIps } = found;
  const unnamed = (ids: string[]) => [...new Set(ids)].filter((id) => !(id in known));
  const networkIds = [
    ...ports.map((one) => one.network_id),
    ...floatingIps.map((one) => one.floating_network_id),
  ];
  const groupIds = ports.flatMap((port) => port.security_groups ?? []);
  const things = await Promise.all([
    // Always asked, so that a program can follow an image's new name without losing its server.
    server.image ? findImage(session, server.image.id) : undefined,
    namesOf(session, "networks", unnamed(networkIds)),
    namesOf(session, "security-groups", unnamed(groupIds)),
    ...unnamed([server.flavor.id]).map((id) => findFlavor(session, id)),
    ...unnamed(attachedVolumes(server).map(({ id }) => id)).map((id) => findVolume(session, id)),
  ]);
  return { ...found, aliases: withNames(known, [...ports, ...things.flat()]) };
}

export async function read(
  context: Context<Session>,
  { id, inputs, outputs }: Existing<Inputs, Outputs>,
): Promise<Observation<Inputs, Outputs> | undefined> {
  const { session } = context;
  const server = await findServer(session, id);
  if (server) return observe(await surveyWithNames(session, server, outputs.__aliases), inputs, outputs);
  if (inputs.floatingIp) await warnOfFloatingIps(context, { noun: "server", id });
  await warnOfVolumes(context, outputs.__storage?.volumeIds);
  return undefined;
}

/**
 * Returns the outputs once they hold an address to connect to.
 *
 * @param justSeen Spares the first look its slowest call.
 */
export async function waitForAddress(
  context: Context<Session>,
  id: string,
  inputs: Inputs,
  memory: Memory & { __aliases: Aliases },
  justSeen?: Server,
): Promise<Outputs> {
  const { session } = context;
  const look = async () => {
    const found = await survey(session, justSeen ?? (await getServer(session, id)), memory.__aliases);
    justSeen = undefined;
    return { outputs: outputsOf(found, inputs, memory), unhealthy: troubleWith(found.server) };
  };
  const { outputs } = await waitFor(
    look,
    ({ outputs: { ipAddress, publicIps, privateIps }, unhealthy }) => {
      if (ipAddress) return done();
      if (unhealthy) return failed(unhealthy.reason);
      const has = [...publicIps, ...privateIps].join(", ") || "none";
      return pending(`waiting for ${describeWanted(inputs)}; the server has ${has}`);
    },
    context,
  );
  return outputs;
}
