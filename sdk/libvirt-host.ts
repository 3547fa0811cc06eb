import * as pulumi from "@pulumi/pulumi";

/** What every libvirt resource takes to reach its host. */
export interface LibvirtHostArgs {
  /**
   * The libvirt daemon. Another URI for the same host changes only state, and one for a different host is
   * refused unless `replaceOnChanges` names `uri`.
   *
   * @default The stack's `libvirt:uri`, then `LIBVIRT_DEFAULT_URI`, then `qemu:///system`.
   * @example "qemu+ssh://admin@kvm1.example.org/system"
   */
  uri?: pulumi.Input<string>;
}

/** Pulumi leaves this out of its types, and offers no other way to keep a secret setting secret. */
const runtime = pulumi.runtime as { isConfigSecret?(key: string): boolean };

/** The same arguments, with the stack's `libvirt:uri` where they name no host. */
export function withHostUri<A extends LibvirtHostArgs>(args: A): A {
  if (args.uri !== undefined) return args;
  const config = new pulumi.Config("libvirt");
  const uri = runtime.isConfigSecret?.("libvirt:uri") ? config.getSecret("uri") : config.get("uri");
  return uri === undefined ? args : { ...args, uri };
}
