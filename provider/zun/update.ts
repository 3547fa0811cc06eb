import type { RecordingContext, Update } from "../lifecycle/definition";
import { done, pending, waitFor } from "../lifecycle/wait";
import { hasStatus, type Session, toUpdateRequest } from "../openstack";
import { requireFloatingIpFree, resolveFloatingIp } from "../openstack/floating-ip";
import { perform, waitForNetworkActions } from "./actions";
import { type Container, Zun } from "./api";
import { fields, type Inputs, type Outputs } from "./fields";
import { applyFloatingIp } from "./floating-ip";
import { missingFrom, networkSteps } from "./networks";
import { observe, read } from "./read";
import { portIdsOf, requireFree, resolveAttachments } from "./references";
import { loginIn, updateRegistry } from "./registry";
import { start, stop, unpause, waitUntilReady } from "./run-state";
import { exitCodeOf, healthOf, isStopped, mayBeRestarting, shouldRun } from "./status";

type Updating = RecordingContext<Session, Outputs>;
type Change = Update<Inputs, Outputs>;

/** A create that timed out may still be going on, and Zun refuses changes until it ends. */
function waitUntilIdle(context: Updating, zun: Zun, id: string): Promise<Container> {
  const progressOf = ({ status, task_state: task }: Container) =>
    status === "Creating" || task ? pending(status) : done();
  return waitFor(() => zun.get(id), progressOf, context);
}

/** Returns whether the container had to be stopped, as one that keeps restarting does. */
async function changeSettings(context: Updating, zun: Zun, container: Container, change: Change) {
  const { uuid: id } = container;
  const differs = ([key, value]: [string, unknown]) => String(Reflect.get(container, key)) !== String(value);
  const values = Object.fromEntries(Object.entries(toUpdateRequest(fields, change)).filter(differs));
  if (Object.keys(values).length === 0) return false;
  try {
    await zun.change(id, values);
    return false;
  } catch (error) {
    // Zun refuses if it saw the container Restarting. Docker does if the command has ended since, which is a bare 500.
    if (!hasStatus(error, 409) && !hasStatus(error, 500)) throw error;
    const now = await zun.get(id);
    const wasRunning = mayBeRestarting(now);
    if (!wasRunning && !isStopped(now)) throw error;
    await stop(zun, id, context);
    await zun.change(id, values);
    return wasRunning;
  }
}

async function changeNetworks(context: Updating, zun: Zun, { existing, inputs }: Change) {
  const { session } = context;
  const { id, outputs } = existing;
  await waitForNetworkActions(zun, id, context);
  const [container, wanted] = await Promise.all([zun.get(id), resolveAttachments(session, inputs.networks)]);
  await requireFree(session, { attachments: missingFrom(container, wanted), volumes: [] }, id);
  const [own = [], wantedIds] = [outputs.__networks, wanted.map(({ networkId }) => networkId)];
  context.record({ __networks: [...new Set([...own, ...wantedIds])] });
  for (const step of networkSteps(container, wanted, own)) await perform(zun, id, step, context);
  return { __networks: wantedIds, __ids: { ...outputs.__ids, ...portIdsOf(wanted) } };
}

/** @param wasStopped It was Pulumi that stopped the container, so exit code 0 does not mean finished work. */
async function changeRunState(context: Updating, zun: Zun, change: Change, wasStopped: boolean) {
  const { existing, inputs, repair } = change;
  const { id } = existing;
  let container = await zun.get(id);
  const isDue = repair || wasStopped || inputs.waitFor === "exit" || healthOf(container, inputs);
  if (!isDue) return container;

  if (container.status === "Paused") container = await unpause(zun, container, context);
  const isRestarting = container.status === "Restarting";
  if (inputs.running === false || isRestarting) container = await stop(zun, id, context);
  const isUnfinished = wasStopped || isRestarting || exitCodeOf(container) || shouldRun(container, inputs);
  if (inputs.running !== false && isStopped(container) && isUnfinished) await start(zun, container, context);
  return waitUntilReady(zun, id, inputs, context);
}

export async function update(context: Updating, change: Change): Promise<Outputs> {
  const { session } = context;
  const { existing, inputs, changed, repair } = change;
  const { id } = existing;
  const outputs = { ...existing.outputs };
  const zun = await Zun.of(session);
  const changesNetworks = changed.has("networks") || (repair && Boolean(inputs.networks?.length));
  const changesAddress = changed.has("floatingIp") || repair || (changesNetworks && inputs.floatingIp);
  const source =
    changesAddress && inputs.floatingIp ? await resolveFloatingIp(session, inputs.floatingIp) : undefined;
  if (source) await requireFloatingIpFree(session, source, [], id);

  let container = await waitUntilIdle(context, zun, id);
  const login = loginIn(inputs);
  if (login && changed.has("registry")) await updateRegistry(zun, container, login);
  const stoppedForChange = await changeSettings(context, zun, container, change);
  if (changesNetworks) Object.assign(outputs, await changeNetworks(context, zun, change));

  // Starting comes after them, since it may be the new limits or networks that let the container run.
  const wasTurnedOff = changed.has("running") && !existing.inputs.running && inputs.waitFor !== "exit";
  try {
    container = await changeRunState(context, zun, change, stoppedForChange || wasTurnedOff);
  } catch (error) {
    // State should hold the exit code and the log of this run, not of the one before.
    const seen = await read(context, { ...existing, inputs, outputs }).catch(() => undefined);
    if (seen) context.record(seen.outputs);
    throw error;
  }
  if (changesAddress) Object.assign(outputs, await applyFloatingIp(context, container, source, outputs));
  return (await observe(session, container, { inputs, outputs })).outputs;
}
