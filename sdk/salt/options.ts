import * as pulumi from "@pulumi/pulumi";

/** What every reader takes. */
export interface ReaderOptions {
  /**
   * Values for `${a:b:c}` references, nested or under flat keys. They win over the file's own, and may be
   * outputs or secrets where the reference is a password or is inside cloud-init data or minion settings.
   * @example { "_param:cluster_domain": "example.org", linux: { system: { timezone: "UTC" } } }
   */
  parameters?: Record<string, unknown>;
  /**
   * Called once with each warning.
   * @default Pulumi prints it
   */
  onWarning?: (message: string) => void;
}

export type Warn = (message: string) => void;

/** Anchors and `extends` repeat a line in many places, and one warning of it is enough. */
export function warnOnce({ onWarning = (message) => void pulumi.log.warn(message) }: ReaderOptions): Warn {
  const reported = new Set<string>();
  return (message) => {
    if (!reported.has(message)) onWarning(message);
    reported.add(message);
  };
}

/** A misspelt `hosts` or `importExisting` would otherwise change what the program does, in silence. */
export function checkOptions<Options extends ReaderOptions>(
  options: Options,
  own: (keyof Options & string)[],
): void {
  const known = [...own, "parameters", "onWarning"];
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  throw new pulumi.RunError(`"${unknown}" is not an option of this reader. Use one of: ${known.join(", ")}.`);
}
