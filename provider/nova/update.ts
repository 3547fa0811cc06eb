/** Changes a server in place. Every step compares with what is there, so a failed update can be run again. */
import type { RecordingContext, Update } from "../lifecycle/definition";
import { pick } from "../lifecycle/fields";
import { path, type Session } from "../openstack";
import { setFloatingIp } from "../openstack/floating-ip";
import { takeFloatingIpOff } from "../openstack/given-ports";
import { makeReady, resize, waitForServer } from "./actions";
import { portsOf, sendAction, type Server, withPorts } from "./api";
import type { Inputs, Outputs } from "./fields";
import { withNames } from "./names";
import { givenPortIds, inDeclaredOrder, updatePorts, updateSecurityGroups } from "./ports";
import { lookUpNames, waitForAddress } from "./read";
import { requireFree, resolveReferences } from "./references";
import { buildProgress } from "./status";
import { updateVolumes } from "./volumes";

async function updateMetadata(
  session: Session,
  server: Server,
  earlier: Inputs[],
  { metadata = {} }: Inputs,
) {
  const nova = session.service("compute");
  for (const key of new Set(earlier.flatMap((one) => Object.keys(one.metadata ?? {})))) {
    const isStale = Object.hasOwn(server.metadata, key) && !Object.hasOwn(metadata, key);
    if (isStale) await nova.delete(path`/servers/${server.id}/metadata/${key}`);
  }
  if (Object.keys(metadata).length === 0) return;
  await nova.post(path`/servers/${server.id}/metadata`, { metadata }, { repeatable: true });
}

export async function update(
  context: RecordingContext<Session, Outputs>,
  change: Update<Inputs, Outputs>,
): Promise<Outputs> {
  const { session } = context;
  const { existing, inputs, changed, failedUpdates, repair } = change;
  const { id } = existing;
  const due = new Set(changed);
  // A new port needs its groups, and a floating IP may have been on a port that goes.
  if (changed.has("networks")) due.add("securityGroups").add("floatingIp");
  const resolved = await resolveReferences(
    session,
    pick(inputs, (name) => name !== "image" && due.has(name as keyof Inputs)),
  );
  await requireFree(session, resolved, id);

  const server = await withPorts(session, await makeReady(context, id));
  const names = withNames(await lookUpNames(session, server, existing.outputs.__aliases), resolved.objects);
  const recorded = { ...existing.outputs };
  const record = (outputs: Partial<Outputs>) => context.record(Object.assign(recorded, outputs));
  record({ __aliases: names });

  // Only what some version of the program has declared is removed. The rest is other people's.
  const earlier = [existing.inputs, ...failedUpdates];
  if (due.has("name"))
    await session.service("compute").put(path`/servers/${id}`, { server: { name: inputs.name } });
  if (due.has("metadata")) await updateMetadata(session, server, earlier, inputs);
  if (due.has("networks")) await updatePorts(context, server, names, change, resolved.nics);
  if (due.has("securityGroups"))
    await updateSecurityGroups(session, server, names, change, resolved.groupIds);
  if (due.has("floatingIp")) {
    const ports = inDeclaredOrder(names, inputs.networks, await portsOf(session, id));
    const device = { noun: "server", id, ports, floatingIpId: recorded.__floatingIpId } as const;
    const formerPorts = earlier.flatMap(({ networks }) => givenPortIds(names, networks));
    await takeFloatingIpOff(session, device, formerPorts);
    record({ __floatingIpId: await setFloatingIp(context, device, resolved.floatingIp) });
  }
  if (due.has("volumes")) await updateVolumes(context, server, names, earlier, resolved.volumeIds);
  if (due.has("adminPassword") && inputs.adminPassword !== undefined) {
    await sendAction(session, id, { changePassword: { adminPass: inputs.adminPassword } });
    record({ adminPassword: inputs.adminPassword });
  }
  if (resolved.flavor && resolved.flavor.id !== server.flavor.id) await resize(context, id, resolved.flavor);

  // A create that failed may have stopped before this wait was over.
  if (repair && failedUpdates.length === 0 && inputs.waitForMetadata) {
    await waitForServer(context, id, (now) => buildProgress(now, inputs.waitForMetadata));
  }
  return waitForAddress(context, id, inputs, recorded);
}
