/** BIOS, EFI, or a firmware file of the user's choice. */
import {
  add,
  attributeAt,
  dropNamed,
  element,
  ensure,
  find,
  findAll,
  put,
  setAttributes,
  textAt,
  type XmlElement,
} from "../../xml";
import type { Inputs } from "../fields";
import type { Desired, XmlMapping } from "./mapping";
import { isX86, platformOf } from "./platform";

type Loader = NonNullable<Inputs["loader"]>;

const yesOrNo = (value = false) => (value ? "yes" : "no");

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

function matches(domain: XmlElement, { inputs, imported }: Desired): boolean {
  const [actual, wanted] = [loaderOf(domain), inputs.loader ?? {}];
  if (isEfi(domain) !== wantsEfi(domain, inputs)) return false;
  const agrees = <K extends keyof Loader>(key: K, byDefault: Loader[K]) =>
    actual[key] === (wanted[key] ?? (imported ? actual[key] : byDefault));
  // A recent libvirt writes down the files that it picked. Given a file that it knows, it adds what that can do.
  const picked = attributeAt(domain, "os", "firmware") !== undefined;
  return (
    agrees("secure", picked && wanted.path !== undefined && actual.secure) &&
    agrees("path", picked ? actual.path : undefined) &&
    agrees("nvramTemplate", actual.nvramTemplate) &&
    (wanted.path === undefined || agrees("readonly", true))
  );
}

function write(domain: XmlElement, { inputs }: Desired): void {
  const { path, type = "pflash", readonly = true, secure, nvramTemplate } = inputs.loader ?? {};
  const efi = wantsEfi(domain, inputs);
  const os = ensure(domain, "os");
  const nvramPath = textAt(os, "nvram") || undefined;
  dropNamed(os, "loader", "firmware", "nvram");
  setAttributes(os, { firmware: efi && path === undefined ? "efi" : undefined });
  if (path !== undefined) {
    const declared = secure === undefined ? undefined : yesOrNo(secure);
    add(os, element("loader", { readonly: yesOrNo(readonly), secure: declared, type }, path));
  } else if (efi) {
    // Left to itself libvirt picks Secure Boot, which refuses every unsigned boot loader.
    add(os, element("firmware", {}, element("feature", { enabled: yesOrNo(secure), name: "secure-boot" })));
  }
  if (efi && (nvramPath ?? nvramTemplate)) add(os, element("nvram", { template: nvramTemplate }, nvramPath));
  const { arch } = platformOf(domain);
  if (secure && isX86(arch)) put(ensure(domain, "features"), element("smm", { state: "on" }));
  // On ARM libvirt refuses ACPI without EFI, and the guest needs ACPI to hear the power button.
  if (arch === "aarch64" && efi) ensure(domain, "features/acpi");
  else if (arch === "aarch64") dropNamed(find(domain, "features"), "acpi");
}

/** Before version 9.2, libvirt works out the path of such a VM's NVRAM from its name, at every start. */
export const hasImplicitNvramPath = (domain: XmlElement): boolean =>
  isEfi(domain) && !textAt(domain, "os/nvram");

/** Lets the VM keep its NVRAM under a new name. */
export function pinNvramPath(domain: XmlElement, live: XmlElement | undefined): void {
  const path = textAt(live, "os/nvram");
  if (path && hasImplicitNvramPath(domain)) ensure(domain, "os/nvram").children = [path];
}

export const firmwareXml: XmlMapping = {
  read: (domain) => ({ firmware: isEfi(domain) ? "efi" : "bios", loader: loaderOf(domain) }),
  matches,
  matchesLive: false,
  write,
};
