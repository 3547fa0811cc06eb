/**
 * While a VM moves, its definition on each host carries a record of the move. The records alone say which host has
 * the VM, and what the other must lose, so any machine can finish or undo a move. Only add to their spellings.
 */
import { z } from "zod";
import { add, drop, element, elementsIn, ensure, find, textOf, type XmlElement } from "../../xml";

export const NAMESPACE = "urn:pulumi-private-cloud:migration";

const schema = z.object({
  id: z.string(),
  /**
   * The target is `incoming`, and then the source `outgoing`. The one call that makes the target `arrived` decides
   * the move: before it the guest never runs there, and after it never on the source, which becomes `departed`.
   */
  phase: z.enum(["incoming", "outgoing", "arrived", "departed"]),
  otherHost: z.object({ key: z.record(z.string(), z.string()), label: z.string() }),
  wasRunning: z.boolean(),
  autostart: z.boolean(),
  /** Those on this host that go if the other one gets the VM. */
  volumes: z.array(
    z.object({
      path: z.string(),
      modifiedAt: z.number().optional(),
      sizeBytes: z.number().optional(),
      format: z.string().optional(),
    }),
  ),
  /** The folders of libvirt's own that the move looks into. */
  folders: z.array(z.string()),
  /** Whether this host is known to have a copy of its own, which goes with the definition. */
  ownsNvram: z.boolean(),
  ownsTpm: z.boolean(),
});

export type MoveRecord = z.infer<typeof schema>;

const isRecord = (child: XmlElement) => Object.values(child.attributes).includes(NAMESPACE);

export function readRecord(domain: XmlElement | undefined): MoveRecord | undefined {
  const found = elementsIn(find(domain, "metadata")).find(isRecord);
  return found && schema.parse(JSON.parse(textOf(found)));
}

/** A copy of `domain` that carries `record`, or none. */
export function withRecord(domain: XmlElement, record: MoveRecord | undefined): XmlElement {
  const copy = structuredClone(domain);
  const metadata = ensure(copy, "metadata");
  drop(metadata, isRecord);
  if (record) add(metadata, element("pm:migration", { "xmlns:pm": NAMESPACE }, JSON.stringify(record)));
  return copy;
}
