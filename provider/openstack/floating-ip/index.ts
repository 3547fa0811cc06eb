/** The `floatingIp` input of a device, which is Neutron's word for what has ports: a server or a container. */
export { allocatedFor, type Device, disassociate, type FloatingIp, floatingIpsOn, reallocate } from "./api";
export {
  declaredFloatingIp,
  type FloatingIpInput,
  floatingIpSchema,
  type FloatingIpSource,
  requireAddressOutlives,
  requireFloatingIpFree,
  resolveFloatingIp,
} from "./input";
export { releaseFloatingIps, warnOfFloatingIps } from "./release";
export { associate, candidates, setFloatingIp } from "./set";
