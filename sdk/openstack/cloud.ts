import type { Input } from "@pulumi/pulumi";

type ByService = Input<Record<string, Input<string>>>;

/**
 * How to reach a cloud and log in. With neither `name` nor `authUrl`, these amend the cloud that the stack's
 * configuration or the environment chooses. Credentials are stored as secrets, even when given as plain text.
 */
export interface CloudArgs {
  /** The entry of `clouds.yaml` to start from. The other settings win over it. */
  name?: Input<string>;
  /** Keystone's URL, with or without `/v3` or `/v2.0`. */
  authUrl?: Input<string>;
  /**
   * openstacksdk's name for the way to log in: `password`, `token`, `v3applicationcredential`, `v3totp`,
   * `v3multifactor`, `v3oidcpassword`, `v3oidcclientcredentials`, `v3oidcaccesstoken`, `v2password` or `rackspace_apikey`.
   * @default the one that the given secret implies
   */
  authType?: Input<string>;
  /**
   * `"3"` or `"2.0"`, for an `authUrl` with no version.
   * @default Keystone is asked
   */
  identityApiVersion?: Input<string>;
  /** The user's name. */
  username?: Input<string>;
  /** The user's id, in place of a name and a domain. */
  userId?: Input<string>;
  /** The user's password. */
  password?: Input<string>;
  /** A time-based one-time password (TOTP). It lasts about a minute, so `OS_PASSCODE` suits it better. */
  passcode?: Input<string>;
  /** The user's API key, on a Keystone v2.0 that takes one. */
  apiKey?: Input<string>;
  /** A Keystone token. With no project given, the token's own is used. */
  token?: Input<string>;
  /** An application credential's id. */
  applicationCredentialId?: Input<string>;
  /** An application credential's name, which also needs its user. */
  applicationCredentialName?: Input<string>;
  /** The application credential's secret. */
  applicationCredentialSecret?: Input<string>;
  /** The project's name. */
  projectName?: Input<string>;
  /** The project's id, in place of a name and a domain. */
  projectId?: Input<string>;
  /** A trust to act under, in place of a project. */
  trustId?: Input<string>;
  /** The name of the user's domain. */
  userDomainName?: Input<string>;
  /** The id of the user's domain. */
  userDomainId?: Input<string>;
  /** The name of the project's domain. */
  projectDomainName?: Input<string>;
  /** The id of the project's domain. */
  projectDomainId?: Input<string>;
  /** The name of the domain of both the user and the project. */
  domainName?: Input<string>;
  /** The id of the domain of both the user and the project. */
  domainId?: Input<string>;
  /**
   * The id of the domain to use where none is given.
   * @default "default"
   */
  defaultDomain?: Input<string>;
  /** OpenID Connect: what Keystone calls the identity provider. */
  identityProvider?: Input<string>;
  /** OpenID Connect: what Keystone calls the protocol, often `"openid"`. */
  protocol?: Input<string>;
  /** OpenID Connect: the client's id. */
  clientId?: Input<string>;
  /** OpenID Connect: the client's secret. A public client has none. */
  clientSecret?: Input<string>;
  /** OpenID Connect: the URL of the provider's `.well-known/openid-configuration`. */
  discoveryEndpoint?: Input<string>;
  /** OpenID Connect: the provider's token endpoint, in place of discovery. */
  accessTokenEndpoint?: Input<string>;
  /** OpenID Connect: an access token that you have already. */
  accessToken?: Input<string>;
  /**
   * OpenID Connect: which of the provider's tokens Keystone wants.
   * @default "access_token"
   */
  accessTokenType?: Input<string>;
  /**
   * OpenID Connect: the scopes to ask for.
   * @default "openid profile"
   */
  openidScope?: Input<string>;
  /** The region of resources that give none of their own. */
  region?: Input<string>;
  /**
   * Which of the catalog's endpoints to use: `"public"`, `"internal"` or `"admin"`.
   * @default "public"
   */
  interface?: Input<string>;
  /**
   * URLs to use in place of the catalog's, by service type.
   * @example { compute: "https://nova.example.com/v2.1" }
   */
  endpointOverrides?: ByService;
  /**
   * Which service to take where the catalog has several of a type.
   * @example { compute: "cloudServersOpenStack" }
   */
  serviceNames?: ByService;
  /**
   * The catalog's own type for a service, where it is not the usual one.
   * @example { compute: "compute_legacy" }
   */
  serviceTypes?: ByService;
  /**
   * The certificate authority to trust, as a path or PEM text.
   * @default those that Node and the system trust
   */
  caCert?: Input<string>;
  /** A client certificate, as a path or PEM text. It may hold its key too. */
  clientCert?: Input<string>;
  /** The client certificate's key, as a path or PEM text, without a passphrase. */
  clientKey?: Input<string>;
  /**
   * Skips the check of this cloud's certificates. Other connections are still checked.
   * @default false
   */
  insecure?: Input<boolean>;
  /**
   * How long to wait for one reply, or for the server to take more of an upload. It has ten times as long to
   * answer a finished upload.
   * @default 120
   */
  requestTimeoutSeconds?: Input<number>;
  /**
   * How often to repeat a call that met a busy service or a broken connection. A 429 is repeated until the
   * operation's deadline, unless this is 0.
   * @default 5
   */
  maxRetries?: Input<number>;
}

/** What every OpenStack resource takes. */
export interface OpenStackArgs {
  /**
   * The name of an entry in `clouds.yaml`, or settings. A name keeps credentials out of the state. Changing
   * credentials touches no object, and settings that reach another cloud or project are refused.
   * @default the stack's `openstack:*` configuration, then `OS_CLOUD`, then the `OS_*` variables
   */
  cloud?: Input<string | CloudArgs>;
  /**
   * The region. **Changing it replaces the resource.**
   * @default the stack's `openstack:region`, then the cloud's own
   */
  region?: Input<string>;
}
