/**
 * libvirt keeps no metadata for a pool, so the mark is its UUID: a fixed start ("pulu" in ASCII), the start of the
 * owner, and the end of the nonce. Users' pools have these: never change how they are made.
 */
import type { Mark } from "../../lifecycle/marks";

const PREFIX = "70756c75-";

const ownerPart = (owner: string): string => `${PREFIX}${owner.slice(0, 4)}-${owner.slice(4, 8)}`;

export const uuidFor = ({ owner, nonce }: Mark): string => ownerPart(owner) + nonce.slice(18);

export const isMarked = (uuid: string): boolean => uuid.startsWith(PREFIX);
export const hasOwner = (uuid: string, owner: string): boolean => uuid.startsWith(ownerPart(owner));
export const hasNonce = (uuid: string, nonce: string): boolean =>
  isMarked(uuid) && uuid.endsWith(nonce.slice(18));
