/** Reaches the Heat that `context` names: in another region, or with a credential from Barbican. */
import type { Connector } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { connector as cloudConnector, type Session, settingsOf } from "../openstack";
import { hiddenValues } from "./content/parameters";
import { SECRET_FIELD, storedCredential } from "./credential";
import type { Content, ContextInputs } from "./fields";

async function logIn({ cloud, region, context = {} }: ContextInputs, operation: Operation): Promise<Session> {
  const { regionName, credentialSecretId, ...tls } = context;
  /** A login's errors name `cloud` and `region`, which are not what the program gave. */
  function renameField(error: unknown): never {
    if (!(error instanceof InputError)) throw error;
    const { path, problem } = error;
    if (path === "region" && regionName !== undefined) throw new InputError("context.regionName", problem);
    throw credentialSecretId === undefined ? error : new InputError(SECRET_FIELD, problem);
  }

  if (credentialSecretId === undefined) {
    const settings = Object.keys(tls).length > 0 ? { ...settingsOf({ cloud }), ...tls } : cloud;
    const direct = cloudConnector.connect({ cloud: settings, region: regionName ?? region }, operation);
    return (await direct.catch(renameField)).session;
  }
  const { session: caller } = await cloudConnector.connect({ cloud, region }, operation);
  const credential = await storedCredential(caller, credentialSecretId, operation);
  return caller.loginAs(credential, { region: regionName ?? region, ...tls }).catch(renameField);
}

export const connector = {
  async connect(inputs, operation) {
    // Every operation that talks to Heat starts here, and Heat quotes hidden values in its errors.
    operation.hide(hiddenValues(inputs));
    const session = await logIn(inputs, operation);
    return { session, location: session.location };
  },

  /** The caller's own credentials may have changed, or the secret may have been deleted before the stack. */
  fallbacks(inputs, recorded): ContextInputs[] {
    const others = cloudConnector.fallbacks(inputs, recorded);
    if (inputs.context?.credentialSecretId === undefined) return others;
    const context = { ...inputs.context, regionName: recorded.key.region || undefined };
    return [
      ...others.map((settings) => ({ ...settings, region: inputs.region, context })),
      ...others.map((settings) => ({ ...settings, context: undefined })),
    ];
  },

  movable: cloudConnector.movable,
} satisfies Connector<ContextInputs & Content, Session>;
