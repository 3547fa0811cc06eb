/** The options that say which host or cloud is meant. They are named as the resources' inputs are. */
export interface Target {
  uri?: string;
  cloud?: string;
  region?: string;
}

export function settingsOf({ uri, cloud, region }: Target): Record<string, string> {
  return Object.fromEntries(
    Object.entries({ uri, cloud, region }).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, value]],
    ),
  );
}
