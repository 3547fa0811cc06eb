import type { CustomResourceOptions, Input, Output } from "@pulumi/pulumi";
import type { Connection } from "../core/connection";
import { type InputsAsOutputs, PrivateCloudResource, type ResourceOptions } from "../core/resource";
import type { SeedArgs } from "../core/seed";
import { withHostUri } from "../core/stack-config";
import type {
  ConsoleArgs,
  DiskArgs,
  HostDeviceArgs,
  LoaderArgs,
  NicArgs,
  RngArgs,
  SharedFolderArgs,
  TpmArgs,
  VncArgs,
} from "./devices";
import type { LibvirtHostArgs } from "./host";
import type { DomainRolloutArgs } from "./rollout";

/** What a `LibvirtDomain` takes. */
export interface LibvirtDomainArgs extends LibvirtHostArgs, SeedArgs {
  /**
   * The VM's name on the host. Changing it restarts the VM.
   * @default the resource's name and a random suffix
   */
  name?: Input<string>;
  /**
   * Hardware virtualization (`"kvm"`) or emulation (`"qemu"`). Changing it restarts the VM.
   * @default "kvm" where the host offers it, and otherwise "qemu" with a warning
   */
  type?: Input<"kvm" | "qemu">;
  /**
   * The guest's architecture, such as `"aarch64"`. **Changing it replaces the VM.**
   * @default the host's
   */
  arch?: Input<string>;
  /**
   * QEMU's machine type, such as `"pc"` or `"pc-q35-7.2"`. Changing it restarts the VM.
   * @default "q35" on x86 ("pc" if a disk is on IDE), and "virt" where the architecture has it
   */
  machine?: Input<string>;
  /**
   * The number of CPUs. It rises up to `maxVcpus` while the VM runs; any other change restarts it.
   * @default 1
   */
  vcpus?: Input<number>;
  /**
   * How far `vcpus` can rise without a restart. Changing it restarts the VM.
   * @default vcpus
   */
  maxVcpus?: Input<number>;
  /**
   * The host's CPUs that the VM may run on. It changes while the VM runs.
   * @default all of them
   * @example "2-7,^4"
   */
  cpuset?: Input<string>;
  /**
   * Which processor the guest sees. `"custom"` is QEMU's basic model, or the one that `extraXml` names.
   * Changing it restarts the VM.
   * @default "host-passthrough" with KVM, and "maximum" for a new emulated VM
   */
  cpuMode?: Input<"host-passthrough" | "host-model" | "maximum" | "custom">;
  /**
   * The memory. Up to what the VM booted with, it changes while the VM runs; more restarts it.
   * @default 1024
   */
  memoryMiB?: Input<number>;
  /**
   * What boots the VM. Changing it restarts the VM.
   * @default "bios", or "efi" on aarch64 and with a `loader`
   */
  firmware?: Input<"bios" | "efi">;
  /**
   * A firmware file of your choice, or Secure Boot. Changing it restarts the VM.
   * @example { secure: true }
   */
  loader?: Input<LoaderArgs>;
  /**
   * Where disks and the seed's drive go: a pool's name, or a folder on the host for which a pool is found or
   * defined. **A change that moves a disk replaces the VM.**
   * @default "default"
   */
  pool?: Input<string>;
  /**
   * The disks, in boot order. One that is taken out of the list is detached, and its volume is kept.
   * @example [{ name: "system", image: "https://example.org/debian.qcow2", sizeGiB: 20 }]
   */
  disks?: Input<Input<DiskArgs>[]>;
  /**
   * What a `uri` that reaches another host does. `"migrate"` moves the VM there with its disks, live if it runs.
   * With either value, a VM that someone has already migrated there is followed.
   * @default "refuse"
   */
  onHostChange?: Input<"refuse" | "migrate">;
  /**
   * The name or IP address at which the old host reaches the new one in a live migration.
   * @default The new host's `migration_host` in `qemu.conf`, or else its host name.
   * @example "10.0.9.12"
   */
  migrationAddress?: Input<string>;
  /**
   * What another image for a disk does. `"replace"` builds a new VM, **which destroys all its disks**. `"rebuild"`
   * makes only that disk again, **which destroys its data**, and restarts the VM. A CD-ROM needs neither.
   * @default "replace"
   */
  onImageChange?: Input<"replace" | "rebuild">;
  /**
   * The network cards. They are added and removed while the VM runs.
   * @default none
   * @example [{ network: "default" }]
   */
  nics?: Input<Input<NicArgs>[]>;
  /**
   * The kinds of device to boot from, each in the order of `disks` or `nics`. Changing it restarts the VM.
   * @default the disks and CD-ROMs, in their order
   * @example ["hd", "network"]
   */
  bootOrder?: Input<Input<"hd" | "cdrom" | "network">[]>;
  /**
   * PCI and USB devices of the host to pass through. They are added and removed while the VM runs.
   * @example [{ pci: "0000:06:00.0" }, { usb: "046d:c52b" }]
   */
  hostDevices?: Input<Input<HostDeviceArgs>[]>;
  /**
   * Folders of the host for the guest to mount. The first virtiofs folder, and any 9p one, restart the VM.
   * @example [{ path: "/srv/data", tag: "data" }]
   */
  sharedFolders?: Input<Input<SharedFolderArgs>[]>;
  /**
   * An emulated TPM. Changing it restarts the VM, and **removing it or changing its version loses its keys**.
   * @default none
   */
  tpm?: Input<boolean | TpmArgs>;
  /**
   * The random number generator, or `false` for none. It changes while the VM runs.
   * @default one that reads /dev/urandom
   */
  rng?: Input<boolean | RngArgs>;
  /**
   * A VNC server; `true` listens on the host's loopback address. Changing it restarts the VM.
   * @default false
   */
  vnc?: Input<boolean | VncArgs>;
  /**
   * The serial console that `virsh console` opens. Changing it restarts the VM.
   * @default true
   */
  console?: Input<boolean | ConsoleArgs>;
  /**
   * The channel for QEMU's guest agent, which reports static addresses. Changing it restarts the VM.
   * @default true
   */
  guestAgent?: Input<boolean>;
  /**
   * Elements of libvirt's domain XML for what the other fields do not cover. Devices are added, and anything
   * else is merged with the element of the same name. Changing it restarts the VM.
   * @example "<watchdog model='i6300esb' action='reset'/>"
   */
  extraXml?: Input<string>;
  /**
   * Whether the VM runs or is shut down.
   * @default true
   */
  running?: Input<boolean>;
  /**
   * Whether the VM starts with its host.
   * @default true
   */
  autostart?: Input<boolean>;
  /**
   * What to do about a change that a running VM cannot take: restart it, or leave the change for the next
   * time that it is stopped and started.
   * @default "auto"
   */
  restart?: Input<"auto" | "never">;
  /**
   * Has the VM wait its turn before it is restarted, moved, restored or replaced. A `LibvirtCluster` sets it.
   * @default no limit
   */
  rollout?: Input<DomainRolloutArgs>;
  /**
   * The id or name of one of the VM's snapshots. It is restored once, which **discards what was written since**.
   * @example "before-upgrade"
   */
  restoreSnapshotId?: Input<string>;
  /**
   * How long the guest gets to shut down before it is powered off.
   * @default 120
   */
  shutdownTimeoutSeconds?: Input<number>;
  /**
   * When the VM counts as ready: once it runs, once this boot has an address, once its SSH server answers the
   * machine that runs Pulumi, or once cloud-init has finished without errors.
   * @default "running"
   */
  waitFor?: Input<"running" | "address" | "ssh" | "cloud-init">;
}

const OUTPUTS = [
  "name",
  "state",
  "ipAddress",
  "addresses",
  "macs",
  "diskPaths",
  "restartPending",
  "minionPublicKey",
  "connection",
] as const;

export interface LibvirtDomain extends InputsAsOutputs<LibvirtDomainArgs, (typeof OUTPUTS)[number]> {}

/**
 * A virtual machine on a libvirt host. Its id is its UUID.
 *
 * @example
 * new LibvirtDomain("web", {
 *   disks: [{ name: "system", image: "https://example.org/debian.qcow2", sizeGiB: 20 }],
 *   nics: [{ network: "default" }],
 *   sshKeys: [publicKey],
 *   waitFor: "address",
 * });
 */
export class LibvirtDomain extends PrivateCloudResource {
  /** The VM's name on the host. */
  declare readonly name: Output<string>;
  /** libvirt's name for it, such as `"running"`, `"paused"` or `"shutoff"`. */
  declare readonly state: Output<string>;
  /** The first of `addresses`. It is only sure to be there with `waitFor: "address"` or `"ssh"`. */
  declare readonly ipAddress: Output<string>;
  /** The guest's addresses: IPv4 first, then in the order of the NICs. */
  declare readonly addresses: Output<string[]>;
  /** The MAC addresses, in the order of `nics`. */
  declare readonly macs: Output<string[]>;
  /** The disks' files on the host, in the order of `disks`. */
  declare readonly diskPaths: Output<string[]>;
  /** Whether a change waits for the VM to be stopped and started. */
  declare readonly restartPending: Output<boolean>;
  /** With `saltMinion`, the public key for the master to accept, in PEM. */
  declare readonly minionPublicKey: Output<string>;
  /** For `Bootstrap` and `@pulumi/command`'s remote resources. It is there when `ipAddress` is. */
  declare readonly connection: Output<Connection>;

  constructor(name: string, args: LibvirtDomainArgs = {}, opts?: ResourceOptions) {
    super("LibvirtDomain", name, withHostUri(args), OUTPUTS, opts);
  }

  /** Looks up a VM by its UUID or name, without managing it. */
  static get(name: string, id: Input<string>, where: LibvirtHostArgs = {}, opts?: CustomResourceOptions) {
    return new LibvirtDomain(name, where, { ...opts, id });
  }
}
