/** The shape shared by each part of a VM's hardware. */
import type { XmlElement } from "../../xml";
import type { Input, Inputs } from "../schema";

export interface Goal {
  inputs: Inputs;
  /** What the program leaves out of an imported VM is not ours to set. */
  imported: boolean;
  capabilities: XmlElement;
}

/** A change to a running VM. */
export type Action =
  | { kind: "attach" | "detach" | "update"; device: XmlElement }
  | { kind: "memory"; kib: number }
  | { kind: "vcpus"; count: number }
  | { kind: "pin"; cpus: number[]; vcpus: number };

export interface Step {
  /** The input that asks for it. */
  input: Input;
  action: Action;
  undo?: Action;
}

export function plug(input: Input, device: XmlElement): Step {
  return { input, action: { kind: "attach", device }, undo: { kind: "detach", device } };
}

export function unplug(input: Input, device: XmlElement): Step {
  return { input, action: { kind: "detach", device }, undo: { kind: "attach", device } };
}

export interface Part {
  /** The inputs that bear on it. The first names it in messages. */
  inputs: [Input, ...Input[]];
  holds(domain: XmlElement, goal: Goal): boolean;
  /** The real values, where the goal does not hold. */
  describe(domain: XmlElement, goal: Goal): Inputs;
  write(domain: XmlElement, goal: Goal): void;
  /** As `holds`, for a running VM. `false` where its XML spells the part in a way that tells nothing. */
  holdsLive?: false | ((live: XmlElement, goal: Goal) => boolean);
  /** What brings a running VM to the goal, or nothing if that takes a restart. */
  steps?(live: XmlElement, defined: XmlElement, goal: Goal): Step[] | undefined;
}
