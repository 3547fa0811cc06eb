import * as pulumi from "@pulumi/pulumi";
import type { StoredState } from "../../provider/lifecycle/state";
import { isUnknown, valueWithUnknowns } from "../core/pulumi-internals";
import { type InputsAsOutputs, PrivateCloudResource, type ResourceOptions } from "../core/resource";
import { withoutSecretMarks } from "../core/secrets";
import { withHostUri } from "../core/stack-config";
import { LibvirtDomain, type LibvirtDomainArgs } from "./domain";
import type { LibvirtHostArgs } from "./host";

/** What a `LibvirtDomainSnapshot` takes. */
export interface LibvirtDomainSnapshotArgs extends LibvirtHostArgs {
  /**
   * The VM, or its UUID or name. A `LibvirtDomain` brings its own `uri`. **Another VM replaces the snapshot.**
   */
  domain: LibvirtDomain | pulumi.Input<string>;
  /**
   * The snapshot's name, unique among its VM's. **Changing it replaces the snapshot** with one of the VM as it is then.
   * @default the resource's name and a random suffix
   */
  name?: pulumi.Input<string>;
}

/** The provider asks the host, which in a preview knows nothing of a VM that is yet to be created. */
async function problemWithNewVm(vm: LibvirtDomain): Promise<string | undefined> {
  const id = await valueWithUnknowns(vm.id);
  if (id !== undefined && !isUnknown(id)) return undefined;
  const values = await Promise.all([vm.disks, vm.firmware, vm.running].map(valueWithUnknowns));
  const [disks, firmware, running = true] = withoutSecretMarks(values) as [
    pulumi.Unwrap<LibvirtDomainArgs["disks"]>,
    unknown,
    unknown,
  ];
  // A disk with an image or a volume may turn out to be a CD-ROM, which a snapshot leaves out.
  const raw = (Array.isArray(disks) ? disks : []).findIndex(
    ({ format, image, volume }) =>
      format === "raw" && ![image, volume].some((file) => /\.iso$/i.test(String(file))),
  );
  if (raw >= 0) return `its disks[${raw}] is raw, and only qcow2 can hold one. Use qcow2 for every disk.`;
  if (firmware !== "efi" || running !== true) return undefined;
  return "it will be running with UEFI, whose variables are in a raw file. Stop the VM for the snapshot, with running: false.";
}

function idOf(name: string, vm: LibvirtDomain): pulumi.Output<string> {
  if (!pulumi.runtime.isDryRun()) return vm.id;
  return vm.urn.apply(async () => {
    const problem = await problemWithNewVm(vm);
    if (problem === undefined) return vm.id;
    throw new pulumi.RunError(
      `LibvirtDomainSnapshot ${name}: domain: libvirt cannot take a snapshot of this VM: ${problem}`,
    );
  }) as pulumi.Output<unknown> as pulumi.Output<string>;
}

/** State in format 1 has a VM's inputs only in `__state`. */
function uriOf(vm: LibvirtDomain): pulumi.Output<unknown> {
  if (pulumi.runtime.isDryRun()) return vm.uri;
  return vm.urn.apply(async () => {
    const stored = Reflect.get(vm, "__state") as pulumi.Output<unknown>;
    const { format, inputs, meta } = (withoutSecretMarks(await valueWithUnknowns(stored)) ??
      {}) as StoredState;
    if (format !== 1) return vm.uri;
    return meta.secrets?.some(([input]) => input === "uri") ? pulumi.secret(inputs?.uri) : inputs?.uri;
  });
}

function inputsOf(name: string, args: LibvirtDomainSnapshotArgs) {
  if (!(args?.domain instanceof LibvirtDomain)) return withHostUri(args);
  return { ...args, uri: args.uri ?? uriOf(args.domain), domain: idOf(name, args.domain) };
}

const OUTPUTS = ["name", "domainId", "domainName", "state", "creationTime"] as const;

export interface LibvirtDomainSnapshot extends InputsAsOutputs<
  LibvirtDomainSnapshotArgs,
  (typeof OUTPUTS)[number] | "domain"
> {}

/**
 * A snapshot of a VM's disks, and of its memory if it runs, taken when this resource is created. Its id is
 * `UUID/NAME`. Give that as the VM's `restoreSnapshotId` to go back to it.
 *
 * @example
 * new LibvirtDomainSnapshot("before", { domain: db, name: "before-upgrade" });
 */
export class LibvirtDomainSnapshot extends PrivateCloudResource {
  /** The snapshot's name in libvirt. */
  declare readonly name: pulumi.Output<string>;
  /** The UUID of its VM. */
  declare readonly domainId: pulumi.Output<string>;
  /** The name of its VM. */
  declare readonly domainName: pulumi.Output<string>;
  /** The VM's state at the time, such as `"running"` or `"shutoff"`. */
  declare readonly state: pulumi.Output<string>;
  /** When it was taken, in ISO 8601. */
  declare readonly creationTime: pulumi.Output<string>;

  constructor(name: string, args: LibvirtDomainSnapshotArgs, opts?: ResourceOptions) {
    super("LibvirtDomainSnapshot", name, inputsOf(name, args), OUTPUTS, opts);
  }

  /** Looks up a snapshot by its id or name, without managing it. Without `domain`, every VM is searched. */
  static get(
    name: string,
    id: pulumi.Input<string>,
    where: Partial<Omit<LibvirtDomainSnapshotArgs, "name">> = {},
    opts?: pulumi.CustomResourceOptions,
  ) {
    return new LibvirtDomainSnapshot(name, where as LibvirtDomainSnapshotArgs, { ...opts, id });
  }
}
