/** BIOS, EFI, or a firmware file of the user's choice. */
import { attributeAt, element, find, findAll, textAt, type XmlElement } from "../../xml";
import type { Inputs } from "../schema";
import { add, dropNamed, ensure, put, setAttributes } from "./edit";
import type { Goal, Part } from "./part";
import { isX86, platformOf } from "./platform";

type Loader = NonNullable<Inputs["loader"]>;

const yesOrNo = (value: boolean) => (value ? "yes" : "no");

function isEfi(domain: XmlElement): boolean {
  return (
    attributeAt(domain, "os", "firmware") === "efi" || attributeAt(domain, "os/loader", "type") === "pflash"
  );
}

function loaderOf(domain: XmlElement): Loader {
  const { type = "rom", readonly, secure } = find(domain, "os/loader")?.attributes ?? {};
  const feature = findAll(domain, "os/firmware/feature").find(
    ({ attributes }) => attributes.name === "secure-boot",
  );
  const path = textAt(domain, "os/loader") || undefined;
  return {
    ...(path !== undefined && { path, type: type as Loader["type"], readonly: readonly !== "no" }),
    secure: (feature?.attributes.enabled ?? secure) === "yes",
    nvramTemplate: attributeAt(domain, "os/nvram", "template"),
  };
}

function wantsEfi(domain: XmlElement, { firmware, loader }: Inputs): boolean {
  if (loader?.path !== undefined) return loader.type !== "rom";
  if (firmware !== undefined) return firmware === "efi";
  return Object.keys(loader ?? {}).length > 0 || platformOf(domain).arch === "aarch64";
}

function holds(domain: XmlElement, { inputs, imported }: Goal): boolean {
  const [real, wanted] = [loaderOf(domain), inputs.loader ?? {}];
  if (isEfi(domain) !== wantsEfi(domain, inputs)) return false;
  const agrees = <K extends keyof Loader>(key: K, byDefault: Loader[K]) =>
    real[key] === (wanted[key] ?? (imported ? real[key] : byDefault));
  // A recent libvirt writes down the files that it picked.
  const picked = attributeAt(domain, "os", "firmware") !== undefined;
  return (
    agrees("secure", false) &&
    agrees("path", picked ? real.path : undefined) &&
    agrees("nvramTemplate", real.nvramTemplate) &&
    (wanted.path === undefined || agrees("readonly", true))
  );
}

function write(domain: XmlElement, { inputs }: Goal): void {
  const { path, type = "pflash", readonly = true, secure = false, nvramTemplate } = inputs.loader ?? {};
  const efi = wantsEfi(domain, inputs);
  const os = ensure(domain, "os");
  const nvramPath = textAt(os, "nvram") || undefined;
  dropNamed(os, "loader", "firmware", "nvram");
  setAttributes(os, { firmware: efi && path === undefined ? "efi" : undefined });
  if (path !== undefined) {
    add(
      os,
      element("loader", { readonly: yesOrNo(readonly), secure: secure ? "yes" : undefined, type }, path),
    );
  } else if (efi) {
    // Left to itself libvirt picks Secure Boot, which refuses every unsigned boot loader.
    add(os, element("firmware", {}, element("feature", { enabled: yesOrNo(secure), name: "secure-boot" })));
  }
  if (efi && (nvramPath ?? nvramTemplate)) add(os, element("nvram", { template: nvramTemplate }, nvramPath));
  if (secure && isX86(platformOf(domain).arch))
    put(ensure(domain, "features"), element("smm", { state: "on" }));
}

/** Before version 9.2, libvirt works out the path of such a VM's NVRAM from its name, at every start. */
export const hasUnnamedNvram = (domain: XmlElement): boolean => isEfi(domain) && !textAt(domain, "os/nvram");

/** Lets the VM keep its NVRAM under a new name. */
export function nameNvram(domain: XmlElement, live: XmlElement | undefined): void {
  const path = textAt(live, "os/nvram");
  if (path && hasUnnamedNvram(domain)) ensure(domain, "os/nvram").children = [path];
}

export const firmware: Part = {
  inputs: ["firmware", "loader"],
  holds,
  describe: (domain) => ({ firmware: isEfi(domain) ? "efi" : "bios", loader: loaderOf(domain) }),
  write,
  holdsLive: false,
};
