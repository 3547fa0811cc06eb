/** The host's folders that a guest can mount. */
import { posix } from "node:path";
import { attributeAt, drop, element, ensure, find, findAll, put, type XmlElement } from "../../xml";
import type { Inputs } from "../fields";
import { deviceList } from "./device-list";
import { extraXmlHas } from "./extra-input";
import type { Desired } from "./mapping";

type SharedFolder = NonNullable<Inputs["sharedFolders"]>[number];

const isVirtiofs = (device: XmlElement) => attributeAt(device, "driver", "type") === "virtiofs";
const hasSharedMemory = (domain: XmlElement) =>
  attributeAt(domain, "memoryBacking/access", "mode") === "shared";

export const hasTag = (device: XmlElement, { tag }: SharedFolder): boolean =>
  device.name === "filesystem" && attributeAt(device, "target", "dir") === tag;

export function readSharedFolder(device: XmlElement): Required<SharedFolder> {
  return {
    path: attributeAt(device, "source", "dir") ?? "",
    tag: attributeAt(device, "target", "dir") ?? "",
    driver: isVirtiofs(device) ? "virtiofs" : "9p",
    readonly: find(device, "readonly") !== undefined,
  };
}

function withDefaults(folder: SharedFolder, inherited?: XmlElement): Required<SharedFolder> {
  const { driver = "virtiofs", readonly = false } = inherited ? readSharedFolder(inherited) : {};
  return { ...folder, driver: folder.driver ?? driver, readonly: folder.readonly ?? readonly };
}

/** virtiofsd is a process of its own, which has to see the guest's memory. */
function prepare(domain: XmlElement, { inputs, imported, former = [] }: Desired): void {
  if (findAll(domain, "devices/filesystem").some(isVirtiofs)) {
    if (hasSharedMemory(domain)) return;
    const backing = ensure(domain, "memoryBacking");
    put(backing, element("access", { mode: "shared" }));
    if (!find(backing, "source") && !find(backing, "hugepages"))
      put(backing, element("source", { type: "memfd" }));
    return;
  }
  const wasOurs = former.some(({ sharedFolders }) => sharedFolders?.some(({ driver }) => driver !== "9p"));
  if (imported || !wasOurs) return;
  drop(
    find(domain, "memoryBacking"),
    ({ name }) =>
      ["access", "source"].includes(name) && !extraXmlHas(inputs.extraXml, `memoryBacking/${name}`),
  );
}

export const sharedFoldersXml = deviceList("sharedFolders", {
  kind: "filesystem",
  isFor: hasTag,
  observe(device, folder, imported) {
    const [actual, wanted] = [readSharedFolder(device), withDefaults(folder, imported ? device : undefined)];
    const isSame =
      posix.resolve("/", actual.path) === posix.resolve(wanted.path) &&
      actual.driver === wanted.driver &&
      actual.readonly === wanted.readonly;
    return isSame ? folder : actual;
  },
  create(folder, imported, old) {
    const { path, tag, driver, readonly } = withDefaults(folder, imported ? old : undefined);
    // With the same driver, the rest stays: the access mode says how the folder's files are to be read.
    const device =
      old && readSharedFolder(old).driver === driver
        ? structuredClone(old)
        : element(
            "filesystem",
            { type: "mount", accessmode: driver === "9p" ? "mapped" : "passthrough" },
            driver === "virtiofs" && element("driver", { type: "virtiofs" }),
          );
    drop(device, ({ name }) => name === "readonly");
    put(device, element("source", { dir: path }));
    put(device, element("target", { dir: tag }));
    if (readonly) put(device, element("readonly"));
    return device;
  },
  prepare,
  isPluggable: (live, device) => isVirtiofs(device) && hasSharedMemory(live),
});
