import type { Values } from "./fields";
import type { Path } from "./paths";

/** What the SDK tells the provider, in the input `__meta`, because Pulumi's dynamic host does not. */
export interface Meta {
  urn: string;
  /** Where the inputs hold Pulumi secrets. The provider is handed them as plain text. */
  secrets?: Path[];
  /** `customTimeouts`, in seconds. */
  timeouts?: { create?: number; update?: number; delete?: number };
  replaceOnChanges?: string[];
  import?: string;
  /** With `import`: make the object if it is not there. */
  orCreate?: boolean;
  journalDir?: string;
  /** Unknown in a preview while something in `dependsOn` has yet to be created. */
  dependenciesExist?: unknown;
}

/** A resource's inputs or outputs, as the engine passes them. */
export type Properties = Record<string, unknown>;

export interface Request {
  inputs: Values;
  meta: Meta;
}

/** As `check` sees it: `known` has defaults, and lacks the inputs that hold an unknown. */
export interface KnownRequest {
  meta: Meta;
  known: Values;
  unknown: ReadonlySet<string>;
}

export function readRequest(properties: Properties): Request {
  const { __provider, __meta, ...given } = properties;
  const inputs = Object.fromEntries(Object.entries(given).filter(([, value]) => value != null));
  return { inputs, meta: __meta as Meta };
}
