/** A TPM that swtpm emulates. */
import { attributeAt, element, ensure, setAttributes, type XmlElement } from "../../xml";
import type { Inputs } from "../fields";
import { devicesOf } from "./devices";
import { parseExtraXml } from "./extra-input";
import type { XmlMapping } from "./mapping";
import { optionalDevice } from "./peripherals";
import { isX86, platformOf } from "./platform";

type Tpm = Exclude<Inputs["tpm"], boolean | undefined>;

export function tpmDefaults({ model, version = "2.0" }: Tpm, arch: string): Required<Tpm> {
  const usual = arch.startsWith("ppc")
    ? "tpm-spapr"
    : isX86(arch) && version === "2.0"
      ? "tpm-crb"
      : "tpm-tis";
  return { model: model ?? usual, version };
}

export function losesTpmKeys(before: Inputs, after: Inputs): boolean {
  const versionIn = ({ tpm }: Inputs) => tpm && ((tpm === true ? undefined : tpm.version) ?? "2.0");
  const hasMoved = !after.tpm && parseExtraXml(after.extraXml).some(({ xml }) => xml.name === "tpm");
  return Boolean(before.tpm) && !hasMoved && versionIn(before) !== versionIn(after);
}

const isEmulated = (device: XmlElement) => attributeAt(device, "backend", "type") === "emulator";

const device = optionalDevice("tpm", {
  find: (domain) => devicesOf(domain, "tpm").filter(isEmulated),
  create: () => element("tpm"),
  read: (tpm) => ({ model: tpm.attributes.model, version: attributeAt(tpm, "backend", "version") }) as Tpm,
  withDefaults: (given, inherited, domain) =>
    tpmDefaults({ ...inherited, ...given }, platformOf(domain).arch),
  write(tpm, { model, version }) {
    setAttributes(tpm, { model });
    setAttributes(ensure(tpm, "backend"), { type: "emulator", version });
  },
});

export const tpmXml: XmlMapping = {
  ...device,
  sharedWithExtraXml: true,
  matches(domain, desired) {
    const isOurs = desired.inputs.tpm !== undefined || desired.former?.some(({ tpm }) => tpm);
    return !isOurs || (device.matches?.(domain, desired) ?? false);
  },
};
