import type { Input } from "@pulumi/pulumi";

/** A map in another program's format, with that format's own keys. Outputs may appear at any depth. */
export type ForeignMap = Record<string, unknown>;

/** A file to put in the guest. */
export interface SeedFileArgs {
  /** The absolute path in the guest. Missing folders are made. */
  path: Input<string>;
  /** The file's text. */
  content: Input<string>;
  /**
   * The permissions, as octal digits in quotes or as a number such as `0o600`.
   * @default "0644"
   */
  mode?: Input<string | number>;
  /**
   * `"user"` or `"user:group"`, by name.
   * @default root
   */
  owner?: Input<string>;
}

/** A Salt minion's configuration, key and installation. */
export interface SaltMinionArgs {
  /** The master's name or address, or a list of them. */
  master: Input<string | Input<string>[]>;
  /**
   * The name by which the master knows the minion.
   * @default the hostname
   */
  id?: Input<string>;
  /**
   * More settings for `/etc/salt/minion`, in Salt's own keys. They win over `master` and `id`.
   * @example { grains: { roles: ["web"] }, startup_states: "highstate" }
   */
  config?: Input<ForeignMap>;
  /**
   * The minion's RSA private key, in PEM without a passphrase. Its public half is an output.
   * @default a new key
   */
  privateKey?: Input<string>;
  /**
   * The size of a key that is made.
   * @default 2048
   */
  keySizeBits?: Input<number>;
  /**
   * Whether to install Salt if the guest lacks it. `true` downloads and runs Salt's bootstrap script, and
   * text is a script to run in its place, as root. With `false` the configuration and keys still arrive.
   * @default true
   */
  install?: Input<boolean | string>;
}

/** What goes on the drive that cloud-init reads. */
export interface CloudInitArgs {
  /**
   * `false` drops the rest of these settings. With `seed: "cloud-init"` there is still a drive, which holds
   * the hostname, keys, files and minion.
   * @default true
   */
  enabled?: Input<boolean>;
  /**
   * An OpenStack config drive (labelled `config-2`) or a NoCloud drive (`cidata`).
   * @default "configdrive"
   */
  datasource?: Input<"configdrive" | "nocloud">;
  /**
   * An object is cloud-config, merged over the generated settings: your values win, and your lists are added
   * to the generated keys and files. Text (cloud-config, a script, a Jinja template or MIME) arrives as it is.
   * @example { packages: ["nginx"], timezone: "UTC" }
   */
  userData?: Input<string | ForeignMap>;
  /** Like `userData`, which overrides it in the guest. */
  vendorData?: Input<string | ForeignMap>;
  /** Merged over the generated `meta_data.json`, or NoCloud's `meta-data`. */
  metaData?: Input<ForeignMap>;
  /**
   * OpenStack's `network_data.json`, for a config drive. A physical link with neither `name` nor
   * `ethernet_mac_address` means the NIC at the same position.
   * @default DHCP on the first NIC
   */
  networkData?: Input<ForeignMap>;
  /**
   * cloud-init's network configuration (version 1 or 2), for `datasource: "nocloud"`.
   * @default DHCP on the first NIC
   */
  networkConfig?: Input<string | ForeignMap>;
}

/** What a VM is told before its first boot. Changing any of it later is refused until `onSeedChange` is set. */
export interface SeedArgs {
  /**
   * How `hostname`, `user`, `sshKeys`, `files` and `saltMinion` get into the guest: on a drive for cloud-init,
   * by editing the disk (`"qemu-nbd"` or `true`, for images without cloud-init), by `"ignition"`, or not at all
   * (`false`). A change is subject to `onSeedChange`.
   * @default "cloud-init", or "ignition" if `ignition` is given
   */
  seed?: Input<"cloud-init" | "qemu-nbd" | "ignition" | boolean>;
  /**
   * What a changed seed does. `"reseed"` (cloud-init only) keeps the disks and runs the first-boot modules
   * again after a restart. `"replace"` builds a new VM, **which destroys its disks**. `"ignore"` does nothing.
   * @default the change is refused in the preview
   */
  onSeedChange?: Input<"reseed" | "replace" | "ignore">;
  /**
   * The guest's name, with or without a domain. A change is subject to `onSeedChange`.
   * @default the VM's name
   */
  hostname?: Input<string>;
  /**
   * The account that gets `sshKeys`. If the image lacks it, it is made, and may use `sudo`.
   * A change is subject to `onSeedChange`.
   * @default the image's default user with cloud-init, root with qemu-nbd, and core with Ignition
   */
  user?: Input<string>;
  /** Public keys, each as the text of a `.pub` file. A change is subject to `onSeedChange`. */
  sshKeys?: Input<Input<string>[]>;
  /** Files to put in the guest. A change is subject to `onSeedChange`. */
  files?: Input<Input<SeedFileArgs>[]>;
  /** Makes the guest a Salt minion. A change is subject to `onSeedChange`. */
  saltMinion?: Input<SaltMinionArgs>;
  /** Your own cloud-init data, which goes on a drive whatever `seed` is. A change is subject to `onSeedChange`. */
  cloudInit?: Input<CloudInitArgs>;
  /**
   * An Ignition config for Fedora CoreOS or Flatcar, as JSON text or an object. Ignition merges it over the
   * hostname, keys and files. A change is subject to `onSeedChange`.
   * @example { ignition: { version: "3.4.0" }, systemd: { units: [{ name: "docker.service", enabled: true }] } }
   */
  ignition?: Input<string | ForeignMap>;
}
