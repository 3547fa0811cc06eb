/** One connection for each URI, shared by every resource of the run, and opened again when it is lost. */
import { messageOf } from "../../lifecycle/errors";
import { untilAborted } from "../../lifecycle/abort";
import { ConnectionLost } from "../rpc/errors";
import { dial, type Link } from "./dial";
import { describeRoute, parseUri } from "./uri";

/** A daemon's first answer can wait on its probing every emulator. */
const DIAL_SECONDS = 120;

export class UnreachableError extends Error {}

interface Entry {
  opening: Promise<Link>;
  link?: Link;
}

const links = new Map<string, Entry>();
const everOpened = new Set<string>();

export const wasReachedBefore = (uri: string): boolean => everOpened.has(uri);

async function open(uri: string): Promise<Link> {
  const route = parseUri(uri);
  // Many operations may wait for this one attempt, so it follows none of their deadlines.
  const signal = AbortSignal.timeout(DIAL_SECONDS * 1000);
  try {
    const link = await dial(route, signal);
    everOpened.add(uri);
    return link;
  } catch (error) {
    const failure = error instanceof ConnectionLost ? error.reason : messageOf(error);
    const reason = signal.aborted
      ? `no answer came in ${DIAL_SECONDS} s. Check the address, and any firewall on the way.`
      : failure;
    throw new UnreachableError(`Cannot connect to libvirt at ${describeRoute(route)}: ${reason}`, {
      cause: error,
    });
  }
}

export function linkTo(uri: string, signal: AbortSignal): Promise<Link> {
  let entry = links.get(uri);
  if (!entry || entry.link?.connection.isOpen === false) {
    const fresh: Entry = { opening: open(uri) };
    fresh.opening.then(
      (link) => (fresh.link = link),
      () => links.delete(uri),
    );
    links.set(uri, (entry = fresh));
  }
  return untilAborted(entry.opening, signal);
}
