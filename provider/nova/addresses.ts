/** Which of a server's addresses are public, and which one to connect to. */
import ipaddr from "ipaddr.js";
import { done, failed, pending, type Progress } from "../lifecycle/wait";
import type { Server } from "./api";
import type { Inputs, Outputs } from "./fields";
import { healthProblem } from "./status";

export interface Addresses {
  fixed: string[];
  floating: string[];
  /** What the server's owner or host has declared as the way in. */
  access: string[];
}

type Preference = Pick<Inputs, "sshInterface" | "ipVersion" | "ignoreCidrs">;

const isGlobal = (address: string) => ipaddr.parse(address).range() === "unicast";

function isWithin(address: string, cidr: string): boolean {
  const [parsed, range] = [ipaddr.parse(address), ipaddr.parseCIDR(cidr)];
  return parsed.kind() === range[0].kind() && parsed.match(range);
}

export function classify({ fixed, floating }: Addresses): { publicIps: string[]; privateIps: string[] } {
  return {
    publicIps: [...floating, ...fixed.filter(isGlobal)],
    privateIps: fixed.filter((address) => !isGlobal(address)),
  };
}

export function chooseAddress(addresses: Addresses, preference: Preference): string | undefined {
  const { sshInterface, ipVersion = 4, ignoreCidrs = [] } = preference;
  const { publicIps, privateIps } = classify(addresses);
  const either = [...addresses.floating, ...privateIps, ...publicIps];
  const onInterface = sshInterface ? { public: publicIps, private: privateIps }[sshInterface] : either;
  return [...addresses.access, ...onInterface].find(
    (address) =>
      ipaddr.parse(address).kind() === `ipv${ipVersion}` &&
      !ignoreCidrs.some((cidr) => isWithin(address, cidr)),
  );
}

export function addressProgress(server: Server, outputs: Outputs, preference: Preference): Progress {
  if (outputs.ipAddress) return done();
  const problem = healthProblem(server);
  if (problem) return failed(problem.reason);
  const { sshInterface, ipVersion = 4, ignoreCidrs = [] } = preference;
  const wanted = `${sshInterface ? `a ${sshInterface}` : "an"} IPv${ipVersion} address`;
  const outside = ignoreCidrs.length > 0 ? " outside ignoreCidrs" : "";
  const present = [...outputs.publicIps, ...outputs.privateIps].join(", ") || "none";
  return pending(`waiting for ${wanted}${outside}; the server has ${present}`);
}
