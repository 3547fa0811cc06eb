/** What the OpenStack resources share: settings, login, calls to the services and look-ups by name. */
export { connector } from "./connector";
export { hasStatus, HttpError } from "./errors";
export {
  imagesNamed,
  isUuid,
  type Listed,
  listNames,
  namesOf,
  type Network,
  type Port,
  portWith,
  requirePortSecurity,
  resolveNetwork,
  resolvePort,
  resolveSecurityGroup,
  resolveVolume,
  onlyMatch,
} from "./lookups";
export { atLeast } from "./microversions";
export { type Nic, nicSchema, canonicalAddress } from "./nics";
export { cloudFields, type CloudSettings, settingsOf } from "./fields";
export { type CallOptions, path, type Service } from "./service";
export type { Credential, Session } from "./session";
export { asText, changedSince, declaredPart, isSameSet } from "./values";
export { deleteVolume, findVolume, type Volume } from "./volumes";
export {
  fromResponse,
  requireMicroversion,
  requireMicroversions,
  toRequest,
  toUpdateRequest,
  UNREADABLE,
  unreadable,
  type Wire,
  type Wires,
  withoutUnset,
} from "./wire";
