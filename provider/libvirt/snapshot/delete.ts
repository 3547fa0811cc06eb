import type { Context } from "../../lifecycle/definition";
import type { Host } from "../host";
import { removeSnapshot } from "./api";
import { parseReference } from "./id";
import { whenIdle } from "./lock";
import { vmOf } from "./read";

export function deleteSnapshot({ session: host }: Context<Host>, { id }: { id: string }): Promise<void> {
  const vm = vmOf(host, id);
  return host.retryOnLostReply(() => whenIdle(vm, () => removeSnapshot(vm, parseReference(id).name)));
}
