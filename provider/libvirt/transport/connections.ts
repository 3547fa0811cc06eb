/** One connection for each URI, shared by every resource of the run, and opened again when it is lost. */
import { untilAborted } from "../../lifecycle/abort";
import type { Operation } from "../../lifecycle/operation";
import { MAX_ATTEMPTS, retry } from "../../lifecycle/retry";
import { ConnectionLost } from "../rpc/errors";
import { type HostConnection, openConnection, UnreachableError } from "./open";
import { parseUri } from "./uri";

/** How long a daemon that was there a moment ago gets to come back, as after a restart. */
export const RECONNECT = { withinMs: 30_000 };

/** A connection, and then each that takes its place. */
export interface ConnectionSlot {
  opened?: HostConnection;
  opening?: Promise<HostConnection>;
}

const byUri = new Map<string, ConnectionSlot>();

async function currentConnection(uri: string, entry: ConnectionSlot): Promise<HostConnection> {
  if (entry.opened?.connection.isOpen) return entry.opened;
  entry.opening ??= openConnection(parseUri(uri))
    .then((opened) => (entry.opened = opened))
    .finally(() => delete entry.opening);
  return entry.opening;
}

/** @param own Holds a connection that is the caller's alone, in place of the shared one. */
export function sharedConnection(
  uri: string,
  operation: Operation,
  own?: ConnectionSlot,
): Promise<HostConnection> {
  const shared = byUri.get(uri) ?? {};
  byUri.set(uri, shared);
  const wasReached = shared.opened !== undefined;
  const { signal } = operation;
  const giveUpAt = performance.now() + RECONNECT.withinMs;
  const retryIf = (error: unknown, attempt: number) => {
    if (!(error instanceof UnreachableError)) return false;
    if (wasReached) return performance.now() < giveUpAt;
    // A host that has never answered is not waited for: its URI is more likely wrong. Repeating a refused
    // ssh login would only get the user locked out.
    return (
      error.cause instanceof ConnectionLost && parseUri(uri).transport !== "ssh" && attempt < MAX_ATTEMPTS
    );
  };
  const connect = () => untilAborted(currentConnection(uri, own ?? shared), signal);
  const onRetry = () => operation.progress("reconnecting to libvirt");
  return retry(connect, { signal, attempts: Infinity, maxPauseMs: 4000, retryIf, onRetry });
}
