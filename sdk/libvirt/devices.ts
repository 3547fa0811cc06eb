import type { Input } from "@pulumi/pulumi";

/** A disk of a VM: empty (`sizeGiB` alone), made from an `image`, or an existing `volume`. */
export interface DiskArgs {
  /**
   * What tells this disk from the others when the list changes. A short, plain name is also its serial, so
   * the guest finds it under `/dev/disk/by-id`. A new name means a new disk; the old one is detached and kept.
   * @default "disk0", "disk1" and so on, by position among the disks that have no `volume`
   */
  name?: Input<string>;
  /**
   * What the disk starts as: an http(s) URL, a path on the machine that runs Pulumi, or a volume on the host
   * (`"volume:POOL/NAME"` or `"volume:/PATH"`). An ISO image becomes a CD-ROM.
   * **Changing it replaces the VM**, unless `checksum` stays the same, it is a CD-ROM, or `onImageChange` is `"rebuild"`.
   */
  image?: Input<string>;
  /**
   * The digest of the image as published (hex, or `"sha256:…"`), or the URL of a SHA256SUMS file.
   * **Changing it replaces the VM**, as another `image` does.
   */
  checksum?: Input<string>;
  /**
   * The size, which may be a fraction. It grows in place, and never shrinks.
   * @default the image's size
   */
  sizeGiB?: Input<number>;
  /**
   * The format of the disk's file. **Changing it replaces the VM.**
   * @default "qcow2"; for a `volume`, what libvirt takes it for
   */
  format?: Input<"qcow2" | "raw">;
  /**
   * How the guest sees the disk. Changing it restarts the VM.
   * @default "virtio", and "scsi" for a CD-ROM
   */
  bus?: Input<"virtio" | "scsi" | "sata" | "ide" | "usb">;
  /**
   * Whether the disk is a thin layer over a shared copy of its image, or a copy of its own. It only counts
   * when the disk is made, so a change updates only state.
   * @default "overlay", and "full" for a raw disk
   */
  clone?: Input<"overlay" | "full">;
  /**
   * The pool's name, or a folder on the host. **Moving a disk to another pool replaces the VM.**
   * @default the VM's pool
   */
  pool?: Input<string>;
  /**
   * An existing volume: its name in `pool`, `"POOL/NAME"`, or its path on the host. It is attached as it is
   * and never deleted, so its data outlives the VM. With `format`, it may be any file or block device.
   * @example { volume: data.path, format: data.format }
   */
  volume?: Input<string>;
}

/** The port of a switch that a NIC is plugged into. */
export interface VirtualPortArgs {
  /** The kind of switch. */
  type: Input<"openvswitch">;
  /**
   * The UUID by which the switch knows the port.
   * @default one that libvirt makes
   */
  interfaceId?: Input<string>;
}

/** A macvtap link to one of the host's own network devices. */
export interface DirectArgs {
  /** The host's device, such as `"eth0"`. */
  device: Input<string>;
  /**
   * How it is shared. With `"bridge"` the VMs on the device reach each other, and `"passthrough"` gives it to this one.
   * @default "bridge"
   */
  mode?: Input<"bridge" | "vepa" | "private" | "passthrough">;
}

/** Several VLANs on one NIC. */
export interface VlanTrunkArgs {
  /** The VLANs whose frames the guest gets with their tags. */
  trunk: Input<Input<number>[]>;
  /**
   * The VLAN whose frames it gets untagged.
   * @default none
   */
  native?: Input<number>;
}

/** A limit on traffic in one direction. */
export interface RateArgs {
  /** The rate over time, in kilobytes a second. */
  averageKBps: Input<number>;
  /** The highest rate, during a burst. */
  peakKBps?: Input<number>;
  /** How much may pass at the highest rate. */
  burstKiB?: Input<number>;
}

/** Limits on a NIC's traffic. */
export interface BandwidthArgs {
  /** What the guest receives. */
  inbound?: Input<RateArgs>;
  /** What the guest sends. */
  outbound?: Input<RateArgs>;
}

/** A network card: on a libvirt `network`, on a `bridge` of the host, or `direct` on one of the host's devices. */
export interface NicArgs {
  /** The name of a libvirt network. It changes while the VM runs. */
  network?: Input<string>;
  /** The name of a bridge on the host. It changes while the VM runs. */
  bridge?: Input<string>;
  /**
   * A macvtap link, which needs no bridge. The host itself cannot reach the guest over it. Changing it restarts the VM.
   * @example { device: "eth0" }
   */
  direct?: Input<DirectArgs>;
  /**
   * The MAC address. A new one means a new card.
   * @default a generated one, which stays with the card
   */
  mac?: Input<string>;
  /**
   * The card that QEMU presents, such as `"e1000"`. Changing it restarts the VM.
   * @default "virtio"
   */
  model?: Input<string>;
  /** Needed where `bridge` belongs to Open vSwitch. Changing it restarts the VM. */
  virtualport?: Input<VirtualPortArgs>;
  /** The VLAN that the host tags the card's traffic with, a trunk of several, or `false` for none. */
  vlan?: Input<number | false | VlanTrunkArgs>;
  /**
   * Limits on the card's traffic. They change while the VM runs.
   * @example { inbound: { averageKBps: 12500 } }
   */
  bandwidth?: Input<BandwidthArgs>;
  /**
   * A static IPv4 or IPv6 address with its prefix, which the seed gives the guest. A change is subject to `onSeedChange`.
   * @default DHCP on the first NIC, and no address on the others
   * @example "10.0.0.5/24"
   */
  ip?: Input<string>;
  /** With `ip`, the router for the default route. A change is subject to `onSeedChange`. */
  gateway?: Input<string>;
  /** With `ip`, the addresses of name servers. A change is subject to `onSeedChange`. */
  dns?: Input<Input<string>[]>;
}

/** A device of the host, which the VM has to itself while it runs. Give one of the two. */
export interface HostDeviceArgs {
  /** A PCI address as `lspci -D` prints it, such as `"0000:06:00.0"`. */
  pci?: Input<string>;
  /** A USB ID as `lsusb` prints it, such as `"046d:c52b"`, or a bus and a device, such as `"001.004"`. */
  usb?: Input<string>;
}

/** A folder of the host that the guest can mount. */
export interface SharedFolderArgs {
  /** The folder on the host. */
  path: Input<string>;
  /** The name by which the guest mounts it, as in `mount -t virtiofs TAG /mnt`. */
  tag: Input<string>;
  /**
   * The file system that the guest mounts it with.
   * @default "virtiofs"
   */
  driver?: Input<"virtiofs" | "9p">;
  /**
   * Whether the guest is kept from writing.
   * @default false
   */
  readonly?: Input<boolean>;
}

/** A TPM that the host's swtpm emulates. */
export interface TpmArgs {
  /**
   * How the guest sees it.
   * @default "tpm-crb" on x86 with version 2.0, "tpm-spapr" on POWER, and otherwise "tpm-tis"
   */
  model?: Input<"tpm-crb" | "tpm-tis" | "tpm-spapr">;
  /**
   * The version of the TPM specification.
   * @default "2.0"
   */
  version?: Input<"2.0" | "1.2">;
}

/** The firmware, in more detail than `firmware` gives. */
export interface LoaderArgs {
  /**
   * The firmware's file on the host.
   * @default the EFI firmware that libvirt picks
   */
  path?: Input<string>;
  /**
   * How the file at `path` is mapped.
   * @default "pflash"
   */
  type?: Input<"pflash" | "rom">;
  /**
   * Whether the guest is kept from writing to the file at `path`.
   * @default true
   */
  readonly?: Input<boolean>;
  /**
   * Whether the firmware does Secure Boot.
   * @default false, unless libvirt (9.2 or later) knows the file at `path` to have it
   */
  secure?: Input<boolean>;
  /**
   * The file on the host from which the VM's NVRAM is first copied.
   * @default the one that libvirt knows for `path`
   */
  nvramTemplate?: Input<string>;
}

/** A limit on the entropy that a guest may draw. */
export interface RngRateArgs {
  /** How many bytes in each period. */
  bytes: Input<number>;
  /**
   * The length of a period.
   * @default 1000
   */
  periodMs?: Input<number>;
}

/** A random number generator. */
export interface RngArgs {
  /**
   * The host's source of entropy.
   * @default "/dev/urandom"
   */
  backend?: Input<string>;
  /**
   * Where the entropy comes from: the file `backend` (`"random"`), or QEMU's own generator (`"builtin"`).
   * @default "random"
   */
  model?: Input<"random" | "builtin">;
  /**
   * How fast the guest may read.
   * @default no limit
   */
  rate?: Input<RngRateArgs>;
}

/** A VNC server for the VM's screen. */
export interface VncArgs {
  /**
   * The host's address to listen on.
   * @default "127.0.0.1"
   */
  listen?: Input<string>;
  /**
   * The TCP port, from 5900 up.
   * @default a free one
   */
  port?: Input<number>;
  /**
   * At most eight characters, which is all that VNC checks. It is kept as a secret.
   * @default none
   */
  password?: Input<string>;
}

/** A serial console. */
export interface ConsoleArgs {
  /**
   * A file on the host to which all that the guest prints is added. It stays when the VM is deleted.
   * @default none
   */
  logPath?: Input<string>;
}
