/** From a program's change to a new definition, and to what a running VM needs to follow it. */
import { isDeepStrictEqual } from "node:util";
import type { XmlElement } from "../../xml";
import type { Input, Inputs } from "../schema";
import { cpuMode, cpuset, machine, memory, type, vcpus } from "./compute";
import { type Attachment, diskSteps, driveSteps, writeBootOrder, writeDisks, writeDrive } from "./disks";
import { statesBootOrder, writeExtra } from "./extra";
import { firmware, nameNvram } from "./firmware";
import type { DiskRecord, Holdings } from "./ledger";
import { nicSteps, writeNics } from "./nics";
import type { Goal, Part, Step } from "./part";
import { guestAgent, rng, serialConsole, vnc } from "./peripherals";

const PARTS = [type, machine, firmware, vcpus, cpuset, cpuMode, memory, rng, vnc, serialConsole, guestAgent];

export interface Request extends Goal {
  changed: ReadonlySet<Input>;
  holdings: Holdings;
  /** The whole list, if it is to be written. */
  disks?: Attachment[];
  /** A new seed. It has no path if it needs no drive. */
  drive?: { path?: string };
  /** Each `extraXml` that may have reached the VM. */
  earlierExtraXml: (string | undefined)[];
}

export interface Edit {
  domain: XmlElement;
  holdings: Holdings;
  /** The parts, and `extraXml`, whose definition was not as wanted. */
  edited: Set<Input>;
}

const isDeclared = (part: Part, inputs: Inputs) => part.inputs.some((input) => inputs[input] !== undefined);

function changedParts({ changed, inputs, imported }: Request): Part[] {
  const managed = PARTS.filter((part) => !imported || isDeclared(part, inputs));
  return managed.filter((part) => part.inputs.some((input) => changed.has(input)));
}

const recordOf = ({ bus: _bus, block: _block, ...record }: Attachment): DiskRecord => record;

/** Touches only what has changed. `defined` itself is left as it is. */
export function editDomain(defined: XmlElement, live: XmlElement | undefined, request: Request): Edit {
  const { inputs, imported, changed, disks, drive } = request;
  const domain = structuredClone(defined);
  const holdings = { ...request.holdings };
  const edited = new Set<Input>();
  for (const part of changedParts(request)) {
    if (part.holds(domain, request)) continue;
    part.write(domain, request);
    edited.add(part.inputs[0]);
  }
  if (changed.has("name")) nameNvram(domain, live);
  if (changed.has("nics")) holdings.macs = writeNics(domain, inputs.nics ?? [], holdings.macs, imported);
  if (changed.has("extraXml") || edited.has("machine") || edited.has("cpuMode")) {
    const before = structuredClone(domain);
    writeExtra(domain, inputs.extraXml, changed.has("extraXml") ? request.earlierExtraXml : []);
    if (!isDeepStrictEqual(domain, before)) edited.add("extraXml");
  }
  const devices = writeDisks(domain, disks ?? [], disks ? holdings.disks : [], live);
  if (disks) holdings.disks = disks.map(recordOf);
  if (disks && !imported) writeBootOrder(domain, devices, statesBootOrder(inputs.extraXml));
  if (drive) {
    writeDrive(domain, drive.path, holdings.drive, live);
    holdings.drive = drive.path;
  }
  return { domain, holdings, edited };
}

export interface LivePlan {
  steps: Step[];
  /** The inputs whose change a running VM cannot take. */
  restartFor: Input[];
}

function holdsLive(part: Part, live: XmlElement, goal: Goal): boolean | undefined {
  if (part.holdsLive === false) return undefined;
  return part.holdsLive ? part.holdsLive(live, goal) : part.holds(live, goal);
}

export function planLive(live: XmlElement, { domain, holdings, edited }: Edit, request: Request): LivePlan {
  const plan: LivePlan = { steps: [], restartFor: [] };
  function follow(input: Input, steps: Step[] | undefined) {
    if (steps) plan.steps.push(...steps);
    else plan.restartFor.push(input);
  }
  for (const part of changedParts(request)) {
    if (holdsLive(part, live, request) ?? !edited.has(part.inputs[0])) continue;
    const input = part.inputs.find((one) => request.changed.has(one)) ?? part.inputs[0];
    follow(input, part.steps?.(live, domain, request));
  }
  const before = request.holdings;
  if (request.changed.has("nics")) follow("nics", nicSteps(live, domain, [...before.macs, ...holdings.macs]));
  if (request.disks) follow("disks", diskSteps(live, domain, [...before.disks, ...holdings.disks]));
  if (request.drive) plan.steps.push(...driveSteps(live, request.drive.path, before.drive));
  if (edited.has("extraXml")) follow("extraXml", undefined);
  return { ...plan, restartFor: [...new Set(plan.restartFor)] };
}

/** The real values of the declared parts that differ from the program, in the definition or else in `live`. */
export function observeParts(defined: XmlElement, live: XmlElement | undefined, goal: Goal): Inputs {
  const seen = PARTS.filter((part) => isDeclared(part, goal.inputs)).map((part) => {
    if (!part.holds(defined, goal)) return part.describe(defined, goal);
    if (live && holdsLive(part, live, goal) === false) return part.describe(live, goal);
    return {};
  });
  const declared = PARTS.flatMap((part) => part.inputs).map((input) => ({ [input]: goal.inputs[input] }));
  return Object.assign({}, ...declared, ...seen) as Inputs;
}
