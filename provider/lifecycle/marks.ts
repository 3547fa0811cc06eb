import { createHash } from "node:crypto";

/** The labels that every object gets. Their names and values are found on users' objects: never change them. */
export const NONCE_LABEL = "pulumi_nonce";
export const OWNER_LABEL = "pulumi_owner";

export interface Mark {
  /** A UUID that stands for one create. Only this may decide that an object is ours. */
  nonce: string;
  /** Made from the URN, which replacements and other back ends share. It is only good for a warning. */
  owner: string;
}

export function ownerOf(urn: string): string {
  return createHash("sha256").update(urn).digest("hex").slice(0, 24);
}

/** For services that keep a map of labels. */
export function markLabels(mark: Mark): Record<string, string> {
  return { [NONCE_LABEL]: mark.nonce, [OWNER_LABEL]: mark.owner };
}

/** For services that keep a list of tags. */
export function markTags(mark: Mark): { nonce: string; owner: string } {
  return { nonce: `${NONCE_LABEL}=${mark.nonce}`, owner: `${OWNER_LABEL}=${mark.owner}` };
}

export function nonceInTags(tags: readonly string[]): string | undefined {
  return tags.find((tag) => tag.startsWith(`${NONCE_LABEL}=`))?.slice(NONCE_LABEL.length + 1);
}

/** Whether a label's name, or a tag, is one of ours. */
export function isMark(labelOrTag: string): boolean {
  return [NONCE_LABEL, OWNER_LABEL].some((label) => labelOrTag.split("=")[0] === label);
}
