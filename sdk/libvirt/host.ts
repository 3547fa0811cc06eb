import type * as pulumi from "@pulumi/pulumi";

/** What every libvirt resource takes to reach its host. */
export interface LibvirtHostArgs {
  /**
   * The libvirt daemon. Another URI for the same host changes only state, and one for a different host is
   * refused unless `replaceOnChanges` names `uri`, or a VM has `onHostChange: "migrate"`.
   *
   * @default The stack's `libvirt:uri`, then `LIBVIRT_DEFAULT_URI`, then `qemu:///system`.
   * @example "qemu+ssh://admin@kvm1.example.org/system"
   */
  uri?: pulumi.Input<string>;
}
