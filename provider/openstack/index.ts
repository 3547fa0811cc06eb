/** What the OpenStack resources share: settings, login, the HTTP client and look-ups by name. */
export type { ServiceType } from "./catalog";
export { connector } from "./connector";
export { hasStatus, HttpError } from "./http/errors";
export type { Reply } from "./http/exchange";
export {
  isUuid,
  namesOf,
  type Port,
  portWith,
  resolveNetwork,
  resolvePort,
  resolveSecurityGroup,
  resolveVolume,
  theOnly,
} from "./lookups";
export { atLeast, type Microversions } from "./microversions";
export { cloudCredentials, cloudFields, type CloudInputs, type CloudSettings, cloudShape } from "./schema";
export { type CallOptions, path, type Service } from "./service";
export type { Credential, Session } from "./session";
export { deleteVolume, findVolume, type Volume } from "./volumes";
