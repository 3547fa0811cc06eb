import type { Input } from "@pulumi/pulumi";
import type { OpenStackArgs } from "../openstack/cloud";

/** Where a stack runs, if not in the caller's own region and project. */
export interface HeatContextArgs {
  /**
   * The region whose Heat holds the stack. **Changing it replaces the stack.**
   * @default `region`, then the cloud's own
   */
  regionName?: Input<string>;
  /**
   * The id or full reference of a Barbican secret in the caller's project, whose payload is the credential
   * to make the stack as. A new secret for the same project touches nothing, and one for another is refused.
   * @example The payload `{"auth_type": "v3password", "auth": {"auth_url": "…", "username": "…", …}}`
   */
  credentialSecretId?: Input<string>;
  /** The certificate authority to trust on this connection alone, as a path or PEM text. */
  caCert?: Input<string>;
  /**
   * Skips the check of certificates on this connection alone.
   * @default false
   */
  insecure?: Input<boolean>;
}

/** How to reach a stack. */
export interface HeatPlacementArgs extends OpenStackArgs {
  /** Another region, project or cloud for the stack. */
  context?: Input<HeatContextArgs>;
}

/** Lets a snapshot reach its stack. As a property of the stack, a password in it would be exported with the stack. */
export const placementsByStack = new WeakMap<object, HeatPlacementArgs>();
