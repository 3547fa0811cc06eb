import type { Connector } from "../lifecycle/definition";
import { type CloudInputs, SECRET_SETTINGS, settingsOf } from "./fields";
import { Session } from "./session";

/** It fits the definition of any resource whose inputs extend `CloudInputs`. */
export const connector = {
  async connect(inputs, operation) {
    const session = await Session.open(inputs, operation);
    return { session, location: session.location };
  },

  /** The default region may have changed, and a stored secret may have been rotated. */
  fallbacks(inputs, recorded): CloudInputs[] {
    const region = recorded.key.region || undefined;
    const withoutSecrets = { ...settingsOf(inputs) };
    for (const setting of SECRET_SETTINGS) delete withoutSecrets[setting];
    return [{ region }, { cloud: withoutSecrets, region }, { cloud: undefined, region }];
  },

  movable: ["region"],
} satisfies Connector<CloudInputs, Session>;
