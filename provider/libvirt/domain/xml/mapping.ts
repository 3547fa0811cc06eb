/** How an input is tied to its place in the domain's XML. */
import type { XmlElement } from "../../xml";
import type { InputName, Inputs } from "../fields";
import type { LiveStep } from "../hotplug";

/** What the program asks for, and of which host. */
export interface Desired {
  inputs: Inputs;
  /** What the program leaves out of an imported VM is not ours to set. */
  imported: boolean;
  capabilities: XmlElement;
  /** The inputs that are being applied. A read has none. */
  changed?: ReadonlySet<InputName>;
  /** The earlier inputs that may have reached the VM. What they declared is ours to take out. */
  former?: Inputs[];
}

/** The `wire` of a field's descriptor. Inputs that share an element share a mapping. */
export interface XmlMapping {
  /** The real values of its inputs. */
  read(domain: XmlElement, desired: Desired): Inputs;
  /** Edits the XML, so that what we do not manage stays. It is only called where the XML does not match. */
  write(domain: XmlElement, desired: Desired): void;
  /** @default the inputs equal what `read` returns */
  matches?(domain: XmlElement, desired: Desired): boolean;
  /** As `matches`, for a running VM. `false` where its XML is spelled in a way that tells nothing. */
  matchesLive?: false | ((live: XmlElement, desired: Desired) => boolean);
  /** What changes a running VM to match. Without this, or where it returns nothing, that takes a restart. */
  hotplug?(live: XmlElement, defined: XmlElement, desired: Desired): LiveStep[] | undefined;
  /** Other inputs on which its default depends. */
  dependsOn?: InputName[];
  /** Its device may be moving out of `extraXml`, so it is written again after that. */
  sharedWithExtraXml?: true;
}
