import type { Check } from "../../lifecycle/definition";
import type { Session } from "../../openstack";
import { findStack } from "../api";
import type { Inputs } from "./fields";

export const noSuchStack = ({ location }: Session) => `${location.label} has no stack with this id or name.`;

export const check: Check<Inputs, Session> = {
  async withService(context, { known: { stack } }) {
    if (stack === undefined || (await findStack(context.session, stack, "stack"))) return;
    context.warn(`stack: ${noSuchStack(context.session)} The snapshot will fail unless it is made first.`);
  },
};
