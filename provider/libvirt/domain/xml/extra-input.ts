/** Checks and parses the text of `extraXml`. */
import { SaxesParser } from "saxes";
import { UNKNOWN } from "../../../lifecycle/paths";
import {
  element,
  elementsIn,
  find,
  isXmlText,
  parseElements,
  setAttributes,
  withoutDeclaration,
  type XmlElement,
} from "../../xml";

const DEVICES = (
  "audio channel console controller crypto disk emulator filesystem graphics hostdev hub input interface iommu " +
  "lease memballoon nvram panic parallel pstore redirdev redirfilter rng serial shmem smartcard sound tpm video " +
  "vsock watchdog"
).split(" ");

const FIELD_FOR: Record<string, string> = {
  name: "name",
  memory: "memoryMiB",
  currentMemory: "memoryMiB",
  vcpu: "vcpus",
  "os/type": "arch and machine",
  "os/loader": "loader",
  "os/firmware": "firmware",
};

const QEMU_NAMESPACE = "http://libvirt.org/schemas/domain/qemu/1.0";

export interface ExtraElement {
  device: boolean;
  xml: XmlElement;
}

function topLevel(text: string): XmlElement[] {
  return parseElements(text).flatMap((top) => (top.name === "domain" ? elementsIn(top) : [top]));
}

export function parseExtraXml(text: string | undefined): ExtraElement[] {
  if (!text) return [];
  return topLevel(text).flatMap((xml): ExtraElement[] => {
    if (xml.name === "devices") return elementsIn(xml).map((device) => ({ device: true, xml: device }));
    // libvirt looks for this prefix on the root, but takes a declaration further down as well.
    if (xml.name.startsWith("qemu:")) setAttributes(xml, { "xmlns:qemu": QEMU_NAMESPACE });
    return [{ device: DEVICES.includes(xml.name), xml }];
  });
}

export const extraXmlHas = (text: string | undefined, path: string): boolean =>
  find(element("domain", {}, topLevel(text ?? "")), path) !== undefined;

/** The first mistake, with its line. xmlbuilder2 forgives most. It quotes nothing, since the text may be secret. */
function syntaxError(text: string): string | undefined {
  if (!isXmlText(text)) return "it holds a control character";
  const additionalNamespaces = { qemu: QEMU_NAMESPACE };
  const parser = new SaxesParser({ fragment: true, position: false, xmlns: true, additionalNamespaces });
  const problems: string[] = [];
  const report = (problem: string) => problems.push(`${problem} on line ${parser.line}`);
  let depth = 0;
  parser.on("error", ({ message }) => report(message.replace(/\.$|: .*/s, "")));
  parser.on("opentag", () => depth++);
  parser.on("closetag", () => depth--);
  parser.on("text", (between) => depth === 0 && between.trim() !== "" && report("text outside any element"));
  parser.write(withoutDeclaration(text)).close();
  return problems[0];
}

export function extraXmlProblem(text: string): string | undefined {
  if (text === UNKNOWN) return undefined;
  const malformed = syntaxError(text);
  if (malformed) return `is not well-formed XML: ${malformed}.`;
  const root = element("domain", {}, topLevel(text));
  if (find(root, "uuid")) return "must not hold <uuid>, which is the resource's id.";
  const taken = Object.keys(FIELD_FOR).find((path) => find(root, path));
  if (taken) return `must not hold <${taken.replace("/", "><")}>. Set ${FIELD_FOR[taken]} instead.`;
  if (find(root, "cpu")?.attributes.mode) return "must not give <cpu> a mode. Set cpuMode instead.";
  const isVnc = ({ xml }: ExtraElement) => xml.name === "graphics" && xml.attributes.type === "vnc";
  return parseExtraXml(text).some(isVnc) ? "must not hold a VNC server. Set vnc instead." : undefined;
}
