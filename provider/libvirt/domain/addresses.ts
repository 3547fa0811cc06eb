/** Finding out a guest's addresses, and waiting until it can be reached. */
import { connect } from "node:net";
import ipaddr from "ipaddr.js";
import { waitFor } from "../../lifecycle/wait";
import { LibvirtError } from "../rpc";
import { attributeAt, type XmlElement } from "../xml";
import { calls, type GuestInterface, type Vm } from "./api";
import type { Outputs } from "./fields";
import { addressesOfThisBoot, hasUsedNetwork } from "./ready/leases";
import { staticInterfaces } from "./static-addresses";
import { type AddressSearch, reachableProgress, SSH_PORT } from "./status";
import { agentChannels } from "./xml/peripherals";

const BANNER_MS = 5000;

/** In the order of libvirt's numbers for them, which is also the order in which they are asked. */
const SOURCES = ["DHCP leases", "guest agent", "ARP"];
const [LEASES, AGENT] = [0, 1];

/** What container runtimes and nested hypervisors make inside a guest. */
const GUEST_INTERNAL = /^(lo$|docker|virbr|veth|cni|br-|lx[cd]|podman|flannel|cali|kube|tun|tap)/;

function isReachable(address: string): boolean {
  if (!ipaddr.isValid(address)) return false;
  return !["loopback", "linkLocal", "unspecified", "multicast"].includes(ipaddr.parse(address).range());
}

/** IPv4 first, then in the order of `macs`. A bond or a bridge in the guest may have a MAC of its own. */
export function usableAddresses(interfaces: GuestInterface[], macs: string[]): string[] {
  const onCards = macs.flatMap((mac) => interfaces.filter((one) => one.mac?.toLowerCase() === mac));
  const others = interfaces.filter((one) => !onCards.includes(one) && !GUEST_INTERNAL.test(one.name));
  const all = [...onCards, ...others]
    .flatMap((one) => one.addresses.map(({ address }) => address))
    .filter(isReachable);
  return [...new Set(all)].sort((a, b) => Number(a.includes(":")) - Number(b.includes(":")));
}

export const hasAgent = (live: XmlElement): boolean =>
  attributeAt(agentChannels(live)[0], "target", "state") === "connected";

interface Wanted {
  accept?: (addresses: string[]) => boolean | Promise<boolean>;
  onlyThisBoot?: boolean;
}

/** Asks one source after another, until `accept` is true of what one of them says. */
export async function findAddresses(
  vm: Vm,
  live: XmlElement,
  macs: string[],
  { accept = () => true, onlyThisBoot }: Wanted,
): Promise<AddressSearch> {
  const answers: string[] = [];
  const [channel] = agentChannels(live);
  const fixed = staticInterfaces(live, macs);
  const isStatic = (mac: string | undefined) => fixed.some((one) => one.mac === mac?.toLowerCase());
  const isStaticAndUp = onlyThisBoot && isStatic(macs[0]) && (await hasUsedNetwork(vm, live));
  if (onlyThisBoot && isStatic(macs[0]) && !isStaticAndUp)
    answers.push("static address: the guest has sent no packet");
  let first: string[] = [];
  for (const [source, label] of SOURCES.entries()) {
    if (source === AGENT && !hasAgent(live)) {
      answers.push(`${label}: ${channel ? "not running" : "no channel"}`);
      continue;
    }
    try {
      const { interfaces } = await vm.call(calls.addresses, { source, flags: 0 });
      // A lease outlives the guest's use of it.
      const current = interfaces.filter(({ mac }) => source !== LEASES || !isStatic(mac));
      const all = usableAddresses(current, macs);
      const seen = onlyThisBoot && source !== AGENT ? await addressesOfThisBoot(vm, live, all) : all;
      // Static addresses need no source, but do not end the wait for the first NIC's lease.
      const isWaiting = onlyThisBoot && seen.length === 0 && !isStaticAndUp;
      const addresses = usableAddresses(isWaiting ? [] : [...fixed, ...current], macs).filter(
        (one) => seen.includes(one) || !all.includes(one),
      );
      const described = all.map((one) => (seen.includes(one) ? one : `${one} from an earlier boot`));
      answers.push(`${label}: ${described.join(", ") || "none"}`);
      if (addresses.length > 0 && (await accept(addresses))) return { addresses, answers, accepted: true };
      if (first.length === 0) first = addresses;
    } catch (error) {
      if (!(error instanceof LibvirtError)) throw error;
      answers.push(`${label}: ${error.reason}`);
    }
  }
  return { addresses: first, answers, accepted: false };
}

/** The address that the program has been told stays first for as long as the guest has it, or may have. */
export async function currentAddresses(
  vm: Vm,
  live: XmlElement | undefined,
  macs: string[],
  before: Partial<Outputs>,
) {
  if (!live || macs.length === 0) return [];
  const { ipAddress } = before;
  const { addresses } = await findAddresses(vm, live, macs, {
    accept: (all) => !ipAddress || all.includes(ipAddress),
  });
  if (addresses.length === 0) return before.addresses ?? [];
  return [...new Set([...addresses.filter((one) => one === ipAddress), ...addresses])];
}

/** A server may send other lines before the one that names its protocol. */
export function hasSshBanner(host: string, port: number, signal: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    let received = "";
    const socket = connect({ host, port });
    const end = () => socket.destroy();
    const timer = setTimeout(end, BANNER_MS);
    signal.addEventListener("abort", end);
    const hasBanner = () => /^SSH-/m.test(received);
    socket.on("data", (chunk) => {
      received += chunk.toString("latin1");
      if (hasBanner() || received.length > 8192) end();
    });
    socket.on("error", () => undefined);
    socket.on("close", () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve(hasBanner());
    });
  });
}

/** Returns the addresses. With `"ssh"`, the first is one at which the server answered. */
export async function waitUntilReachable(vm: Vm, macs: string[], how: "address" | "ssh"): Promise<string[]> {
  let answering: string | undefined;
  async function hasServer(addresses: string[]): Promise<boolean> {
    const banners = await Promise.all(
      addresses.map((one) => hasSshBanner(one, SSH_PORT, vm.operation.signal)),
    );
    answering = addresses[banners.indexOf(true)];
    return answering !== undefined;
  }
  async function poll() {
    const live = await vm.live();
    // A server that answers is proof enough of this boot.
    return (
      live && findAddresses(vm, live, macs, how === "ssh" ? { accept: hasServer } : { onlyThisBoot: true })
    );
  }
  const { addresses = [] } = (await waitFor(poll, reachableProgress, vm.operation)) ?? {};
  return answering === undefined ? addresses : [...new Set([answering, ...addresses])];
}
