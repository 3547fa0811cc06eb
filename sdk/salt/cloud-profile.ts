/** A salt-cloud profile, with its provider's settings beneath its own. */
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { encodingProblem } from "../../provider/formats/text";
import { readText } from "../files/text-file";
import type { Setting } from "./setting";

export class Profile {
  constructor(
    readonly own: Setting,
    readonly provider: Setting,
  ) {}

  get(key: string): Setting | undefined {
    const [own, inherited] = [this.own.get(key), this.provider.get(key)];
    return own ?? inherited;
  }

  require(key: string, fix: string): Setting {
    return this.get(key) ?? this.own.require(key, fix);
  }

  /** The keys of a map that both can have, of which the profile's win. */
  merged(key: string): Map<string, Setting> {
    const entries = [this.provider, this.own].flatMap((owner) => owner.get(key)?.entries() ?? []);
    return new Map(entries.map((entry) => [entry.key, entry]));
  }
}

/** The text of the file that `setting` names. A relative path starts at the Salt file's folder. */
export function contentOf(setting: Setting): string {
  const path = resolve(dirname(setting.file), setting.text().replace(/^~(?=\/)/, homedir()));
  try {
    const text = readText(path);
    const problem = encodingProblem(text);
    if (problem) throw new Error(`${path}, ${problem}`);
    return text;
  } catch (error) {
    return setting.fail((error as Error).message);
  }
}
