/** The NVRAM and the TPM state of a VM, which libvirt keeps in folders of its own. */
import { posix } from "node:path";
import type { End } from "../../../lifecycle/definition";
import type { Host } from "../../host";
import { createWithContent, findVolume, listVolumes } from "../../storage";
import { refreshPool } from "../../storage/pools";
import { attributeAt, textAt } from "../../xml";
import type { VmInfo } from "../api";
import { hasImplicitNvramPath } from "../xml/firmware";
import { remoteFile } from "./copy";
import { isSameStorage, withFolderOnBoth } from "./shared-storage";

const NVRAM_FOLDER = "/var/lib/libvirt/qemu/nvram";
const TPM_FOLDER = "/var/lib/libvirt/swtpm";

export interface FirmwareState {
  nvram?: string;
  /** The folder of this VM's emulated TPM. */
  tpm?: string;
}

export function firmwareStateOf({ name, defined, live }: VmInfo): FirmwareState {
  const backend = "devices/tpm/backend";
  const emulated = [live, defined].find((domain) => attributeAt(domain, backend, "type") === "emulator");
  const version = attributeAt(emulated, backend, "version") === "1.2" ? "tpm1.2" : "tpm2";
  const implicit = hasImplicitNvramPath(defined) ? posix.join(NVRAM_FOLDER, `${name}_VARS.fd`) : undefined;
  return {
    nvram: textAt(live, "os/nvram") || textAt(defined, "os/nvram") || implicit,
    tpm: emulated && posix.join(TPM_FOLDER, textAt(defined, "uuid") ?? "", version),
  };
}

/** The folders that two hosts may share. */
export const foldersToProbe = ({ nvram, tpm }: FirmwareState) => ({
  nvram: nvram && posix.dirname(nvram),
  tpm: tpm && TPM_FOLDER,
});

/** The part of `state` that the target has no way to. */
export async function unsharedState(hosts: Record<End, Host>, state: FirmwareState, probe: string) {
  const folders = foldersToProbe(state);
  const unlessShared = async (kind: keyof FirmwareState) => {
    const folder = folders[kind];
    const isShared =
      folder && (await withFolderOnBoth(hosts, folder, (pools) => isSameStorage(hosts, pools, probe)));
    return isShared ? undefined : state[kind];
  };
  return { nvram: await unlessShared("nvram"), tpm: await unlessShared("tpm") };
}

/** A VM that has never run has no files yet. */
function copyFiles(
  hosts: Record<End, Host>,
  folder: string,
  isWanted: (name: string) => boolean,
): Promise<void> {
  return withFolderOnBoth(hosts, folder, async (pools) => {
    await refreshPool(hosts.source, pools.source);
    const names = (await listVolumes(hosts.source, pools.source)).map(({ name }) => name);
    for (const name of names.filter(isWanted)) {
      const file = await findVolume(hosts.source, pools.source, name);
      const copy = { pool: pools.target, name, format: "raw", overwrite: true } as const;
      if (file) await createWithContent(hosts.target, copy, remoteFile(hosts.source, file));
    }
  });
}

/** QEMU sends both with a running VM, but writes the NVRAM only when the guest resumes, which a paused one does not. */
export async function copyFirmwareState(
  hosts: Record<End, Host>,
  { nvram, tpm }: FirmwareState,
  live: boolean,
) {
  if (nvram) await copyFiles(hosts, posix.dirname(nvram), (name) => name === posix.basename(nvram));
  if (tpm && !live) await copyFiles(hosts, tpm, (name) => !name.startsWith("."));
}
