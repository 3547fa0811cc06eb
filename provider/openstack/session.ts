/** A login to one project and region, for the length of one operation. */
import { isPem } from "../http";
import { untilAborted } from "../lifecycle/abort";
import type { Location } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import type { Listing } from "../lifecycle/shared-listing";
import {
  findUrl,
  notOffered,
  overrideOf,
  regionsIn,
  rootsOf,
  SERVICES,
  serviceSetting,
  type ServiceType,
} from "./catalog";
import { tokenFor } from "./identity/login";
import type { Token } from "./identity/token";
import type { CloudInputs } from "./fields";
import { Service } from "./service";
import { type Layer, layerOfEntry, layerOfSettings } from "./settings/layers";
import { SECRET_KEYS } from "./settings/methods";
import { type Cloud, cloudOf, identityRoot, resolveCloud } from "./settings/resolve";

/** A credential as openstacksdk writes it. */
export interface Credential {
  auth_type?: string;
  auth: Record<string, unknown>;
}

export interface Overrides {
  region?: string;
  caCert?: string;
  insecure?: boolean;
}

const SERVICE_TYPES = Object.keys(SERVICES) as ServiceType[];

function projectOf({ source, method, values }: Cloud, { project }: Token): NonNullable<Token["project"]> {
  if (!project) {
    throw new InputError(
      "cloud",
      `${source} logs in to no project. Set cloud.projectName, project_name in clouds.yaml, or OS_PROJECT_NAME.`,
    );
  }
  const { project_id: id, project_name: name } = values;
  const isAskedFor = id ? id === project.id : !name || name.toLowerCase() === project.name?.toLowerCase();
  if (isAskedFor || (method !== "applicationCredential" && method !== "token") || values.trust_id)
    return project;
  throw new InputError(
    "cloud",
    `${source} asks for the project ${id ?? name}, but its ${method === "token" ? "token" : "application credential"} belongs to ` +
      `${project.name ?? project.id}. Leave the project out, or use a credential of that project.`,
  );
}

function regionOf({ region, values }: Cloud, { catalog }: Token, operation: Operation): string | undefined {
  const regions = regionsIn(catalog);
  if (region === undefined && regions.length > 1) {
    operation.warn(`No region is set, so ${regions[0]} is used. Set region to one of ${regions.join(", ")}.`);
  }
  if (region === undefined) return regions[0];
  const isOverridden = SERVICE_TYPES.some((type) => overrideOf(values, type));
  if (regions.length === 0 || regions.includes(region) || isOverridden) return region;
  throw new InputError("region", `the cloud has no region "${region}". Use one of: ${regions.join(", ")}.`);
}

export class Session {
  readonly projectId: string;
  readonly userId: string;
  readonly region: string | undefined;
  readonly location: Location;

  private constructor(
    private readonly cloud: Cloud,
    private readonly token: Token,
    private readonly operation: Operation,
  ) {
    const project = projectOf(cloud, token);
    this.projectId = project.id;
    this.userId = token.userId;
    this.region = regionOf(cloud, token, operation);
    const { host } = new URL(cloud.authUrl);
    // The id of Keystone's own entry in the catalog is the same by every URL that reaches it.
    const [identity] = token.catalog
      .flatMap((endpoint) => (endpoint.type === "identity" && endpoint.serviceId) || [])
      .sort();
    const otherRegions = SERVICE_TYPES.flatMap((type) => {
      const region = serviceSetting(cloud.values, type, "region_name");
      return region && region !== this.region ? [[`${type} region`, region] as const] : [];
    });
    this.location = {
      key: {
        cloud: identity ?? host,
        project: project.id,
        region: this.region ?? "",
        ...Object.fromEntries(otherRegions),
      },
      label: `project ${project.name ?? project.id}${this.region ? `, region ${this.region},` : ""} of the cloud at ${host}`,
    };
  }

  get usesApplicationCredential(): boolean {
    return this.cloud.method === "applicationCredential";
  }

  static async open(inputs: CloudInputs, operation: Operation): Promise<Session> {
    return Session.logIn(
      resolveCloud(inputs, undefined, (message) => operation.warn(message)),
      operation,
    );
  }

  private static async logIn(cloud: Cloud, operation: Operation): Promise<Session> {
    const { clientKey = "" } = cloud.tls;
    operation.hide([...SECRET_KEYS.map((key) => cloud.values[key]), isPem(clientKey) && clientKey]);
    const token = await untilAborted(tokenFor(cloud), operation.signal);
    return new Session(cloud, token, operation);
  }

  /** For a wait. Objects of one project whose `name` is the same share the listing. */
  listing(name: string, id: string, busyIds: () => Promise<string[]>): Listing {
    return { key: JSON.stringify([this.location.key, name]), id, busyIds };
  }

  /** Whether the region has this service. */
  offers(type: ServiceType): boolean {
    return findUrl(this.token.catalog, this.cloud.values, type, this.region) !== undefined;
  }

  /** A service that the region lacks fails at its first call. */
  service(type: ServiceType): Service {
    const { cloud, operation, region } = this;
    const roots = () => {
      const url = findUrl(this.token.catalog, cloud.values, type, region);
      if (url === undefined) throw notOffered(this.token.catalog, cloud.values, type, region);
      return rootsOf(url, type, this.projectId);
    };
    return new Service(type, { cloud, operation, roots });
  }

  /**
   * Another session. A credential for the same Keystone reaches it as this session does, and one for another
   * takes nothing from this session.
   */
  async loginAs(credential: Credential, overrides: Overrides = {}): Promise<Session> {
    const { region, caCert, insecure } = overrides;
    const tls = { ...(caCert !== undefined && { caCert }), ...(insecure !== undefined && { insecure }) };
    const given = layerOfEntry({ auth_type: credential.auth_type, auth: credential.auth });
    const isSameCloud = !given.auth_url || identityRoot(given.auth_url) === identityRoot(this.cloud.authUrl);
    const connectionKeys =
      /^(auth_url|cacert|cert|key|insecure|verify|api_timeout|max_retries|(\w+_)?interface)$/;
    const inherited: Layer = {
      ...Object.fromEntries(Object.entries(this.cloud.values).filter(([key]) => connectionKeys.test(key))),
      ...(this.region && { region_name: this.region }),
    };
    const asked = { ...layerOfSettings(tls), ...(region && { region_name: region }) };
    const cloud = cloudOf([asked, given, isSameCloud ? inherited : {}], "the stored credential");
    return Session.logIn(cloud, this.operation);
  }
}
