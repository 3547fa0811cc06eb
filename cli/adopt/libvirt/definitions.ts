/** The definition of each VM on a host. Both volumes and VMs need them, and parsing them is most of the work. */
import { Vm } from "../../../provider/libvirt/domain/api";
import { type Metadata, readMetadata } from "../../../provider/libvirt/domain/metadata";
import type { Host } from "../../../provider/libvirt/host";
import { ignoring } from "../../../provider/libvirt/rpc";
import { listDomains } from "../../../provider/libvirt/vms";
import type { XmlElement } from "../../../provider/libvirt/xml";

export interface DefinedVm {
  vm: Vm;
  defined: XmlElement;
  /** Only a VM that this package made, or has changed, has it. */
  metadata?: Metadata;
}

async function readAll(host: Host): Promise<DefinedVm[]> {
  const vms = (await listDomains(host)).map(async ({ uuid, name }) => {
    const vm = new Vm(host, uuid, name);
    const defined = await vm.defined().catch(ignoring("noDomain"));
    return defined ? [{ vm, defined, metadata: readMetadata(defined) }] : [];
  });
  return (await Promise.all(vms)).flat();
}

let all: Promise<DefinedVm[]> | undefined;

/** A command reads one host. */
export const definedVms = (host: Host): Promise<DefinedVm[]> => (all ??= readAll(host));
