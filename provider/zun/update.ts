import type { RecordingContext, Update } from "../lifecycle/definition";
import type { Session } from "../openstack";
import { perform, waitForNetworkActions, waitUntilRun } from "./actions";
import { type Container, Zun } from "./api";
import { missingFrom, networkSteps } from "./networks";
import { observe } from "./read";
import { portIdsOf, requireFree, resolveAttachments } from "./references";
import type { Inputs, Outputs } from "./fields";
import { wakingAction } from "./status";

type Updating = RecordingContext<Session, Outputs>;

async function wake(zun: Zun, container: Container, context: Updating): Promise<Container> {
  const action = wakingAction(container);
  if (action) {
    const isDone = ({ status }: Container) => status !== container.status;
    await perform(
      zun,
      container.uuid,
      { action, doing: `${action === "start" ? "starting" : "unpausing"} the container`, isDone },
      context,
    );
  }
  return waitUntilRun(zun, container.uuid, context);
}

/** Zun does not tell its defaults, so a limit that the program no longer states stays as it is. */
function differences({ name, cpu, memory }: Container, inputs: Inputs): object {
  return {
    ...(inputs.name !== undefined && inputs.name !== name && { name: inputs.name }),
    ...(inputs.cpu !== undefined && inputs.cpu !== cpu && { cpu: inputs.cpu }),
    ...(inputs.memoryMiB !== undefined &&
      inputs.memoryMiB !== Number(memory) && { memory: inputs.memoryMiB }),
  };
}

export async function update(
  context: Updating,
  { existing, inputs, changed, repair }: Update<Inputs, Outputs>,
): Promise<Outputs> {
  const { session } = context;
  const { id } = existing;
  const outputs = { ...existing.outputs };
  const zun = await Zun.of(session);
  const rewires = changed.has("networks") || (repair && Boolean(inputs.networks?.length));
  if (rewires) await waitForNetworkActions(zun, id, context);
  let container = await zun.get(id);
  // A create that timed out may still be going on, and Zun refuses changes until it ends.
  if (container.status === "Creating") container = await waitUntilRun(zun, id, context);

  const values = differences(container, inputs);
  if (Object.keys(values).length > 0) await zun.change(id, values);

  if (rewires) {
    const wanted = await resolveAttachments(session, inputs.networks);
    await requireFree(session, { attachments: missingFrom(container, wanted), volumes: [] }, id);
    const [own = [], wantedIds] = [outputs.__networks, wanted.map(({ networkId }) => networkId)];
    context.record({ __networks: [...new Set([...own, ...wantedIds])] });
    for (const step of networkSteps(container, wanted, own)) await perform(zun, id, step, context);
    Object.assign(outputs, { __networks: wantedIds, __ids: { ...outputs.__ids, ...portIdsOf(wanted) } });
  }

  // Waking comes last, since it may be the new limits or networks that let the container run.
  container = await zun.get(id);
  if (repair) container = await wake(zun, container, context);
  return (await observe(session, container, { inputs, outputs })).outputs;
}
