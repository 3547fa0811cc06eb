/** One NIC, and its `<interface>`. */
import { isDeepStrictEqual } from "node:util";
import {
  attributeAt,
  dropNamed,
  element,
  find,
  findAll,
  put,
  setAttributes,
  type XmlElement,
} from "../../xml";
import type { Nic } from "../fields";

type Source = Pick<Nic, "network" | "bridge" | "direct">;
type Rate = NonNullable<NonNullable<Nic["bandwidth"]>["inbound"]>;

/** A running VM's card on a network also names that network's bridge or device. */
export function sourceOf(card: XmlElement): Source {
  const { network, bridge, dev: device, mode } = find(card, "source")?.attributes ?? {};
  if (network !== undefined) return { network };
  if (bridge !== undefined) return { bridge };
  if (card.attributes.type !== "direct" || device === undefined) return {};
  return { direct: { device, mode: mode as NonNullable<Nic["direct"]>["mode"] } };
}

/** Whether the card is plugged in where the NIC is, in whichever macvtap mode. */
export function hasSource(card: XmlElement, nic: Nic): boolean {
  const { network, bridge, direct } = sourceOf(card);
  return network === nic.network && bridge === nic.bridge && direct?.device === nic.direct?.device;
}

function hasMode(card: XmlElement, { direct }: Nic, imported: boolean): boolean {
  if (!direct || (imported && direct.mode === undefined)) return true;
  return sourceOf(card).direct?.mode === (direct.mode ?? "bridge");
}

export const modelOf = (card: XmlElement) => attributeAt(card, "model", "type");

function hasModel(card: XmlElement, { model }: Nic, imported: boolean): boolean {
  return model === undefined ? imported || modelOf(card) === "virtio" : modelOf(card) === model.toLowerCase();
}

/** A running VM's card takes on the port of its network, which is not the card's own. */
function portOf(card: XmlElement): Nic["virtualport"] {
  if (attributeAt(card, "virtualport", "type") !== "openvswitch") return undefined;
  return { type: "openvswitch", interfaceId: attributeAt(card, "virtualport/parameters", "interfaceid") };
}

export function hasPort(card: XmlElement, { virtualport, network }: Nic, imported: boolean): boolean {
  const real = portOf(card);
  if (!virtualport) return !real || imported || network !== undefined;
  return (
    real !== undefined && (virtualport.interfaceId?.toLowerCase() ?? real.interfaceId) === real.interfaceId
  );
}

function vlanOf(card: XmlElement | undefined): NonNullable<Nic["vlan"]> {
  const tags = findAll(card, "vlan/tag").map(({ attributes }) => attributes);
  const trunk = tags.map(({ id }) => Number(id)).sort((a, b) => a - b);
  if (trunk.length < 2 && attributeAt(card, "vlan", "trunk") !== "yes") return trunk[0] ?? false;
  const native = tags.find(({ nativeMode }) => nativeMode === "untagged");
  return { trunk, ...(native && { native: Number(native.id) }) };
}

function vlanXml(vlan: Nic["vlan"]): XmlElement | undefined {
  if (!vlan) return undefined;
  if (typeof vlan === "number") return element("vlan", {}, element("tag", { id: vlan }));
  const { trunk, native } = vlan;
  const tags = [...new Set([...trunk, ...(native === undefined ? [] : [native])])].map((id) =>
    element("tag", { id, nativeMode: id === native ? "untagged" : undefined }),
  );
  return element("vlan", { trunk: "yes" }, tags);
}

const DIRECTIONS = ["inbound", "outbound"] as const;

function bandwidthOf(card: XmlElement | undefined): NonNullable<Nic["bandwidth"]> {
  const rates = DIRECTIONS.flatMap((direction) => {
    const { average, peak, burst } = find(card, `bandwidth/${direction}`)?.attributes ?? {};
    if (average === undefined) return [];
    const rate: Rate = {
      averageKBps: Number(average),
      ...(peak !== undefined && { peakKBps: Number(peak) }),
      ...(burst !== undefined && { burstKiB: Number(burst) }),
    };
    return [[direction, rate] as const];
  });
  return Object.fromEntries(rates);
}

function bandwidthXml(bandwidth: Nic["bandwidth"]): XmlElement | undefined {
  const rates = DIRECTIONS.flatMap((direction) => {
    const rate = bandwidth?.[direction];
    return rate
      ? element(direction, { average: rate.averageKBps, peak: rate.peakKBps, burst: rate.burstKiB })
      : [];
  });
  return rates.length > 0 ? element("bandwidth", {}, rates) : undefined;
}

/** The parts of a card that others may have set, and that are only ours once a NIC has declared them. */
const OPTIONAL = {
  vlan: { read: vlanOf, xml: (nic: Nic) => vlanXml(nic.vlan) },
  bandwidth: { read: bandwidthOf, xml: (nic: Nic) => bandwidthXml(nic.bandwidth) },
};

export type OptionalPart = keyof typeof OPTIONAL;

export const partsDeclaredBy = (nics: Nic[]): OptionalPart[] =>
  (["vlan", "bandwidth"] as const).filter((part) => nics.some((nic) => nic[part] !== undefined));

function hasPart(card: XmlElement, nic: Nic, part: OptionalPart): boolean {
  const { read, xml } = OPTIONAL[part];
  return isDeepStrictEqual(read(card), read(element("interface", {}, xml(nic))));
}

export function matchesNic(
  card: XmlElement,
  nic: Nic,
  imported: boolean,
  parts = partsDeclaredBy([nic]),
): boolean {
  return (
    hasSource(card, nic) &&
    hasMode(card, nic, imported) &&
    hasModel(card, nic, imported) &&
    hasPort(card, nic, imported) &&
    parts.every((part) => hasPart(card, nic, part))
  );
}

export function readNic(card: XmlElement, parts: OptionalPart[] = []): Nic {
  const optional = Object.fromEntries(parts.map((part) => [part, OPTIONAL[part].read(card)]));
  return { ...sourceOf(card), model: modelOf(card), virtualport: portOf(card), ...optional };
}

export function writeCard(card: XmlElement, nic: Nic, imported: boolean, parts: OptionalPart[]): void {
  if (!hasSource(card, nic) || !hasMode(card, nic, imported)) {
    const { network, bridge, direct } = nic;
    setAttributes(card, { type: direct ? "direct" : network === undefined ? "bridge" : "network" });
    const mode = direct && (direct.mode ?? "bridge");
    put(card, element("source", { network, bridge, dev: direct?.device, mode }));
    if (!nic.virtualport) dropNamed(card, "virtualport");
  }
  if (!hasModel(card, nic, imported) || modelOf(card) === undefined) {
    put(card, element("model", { type: nic.model?.toLowerCase() ?? "virtio" }));
    // Which slots fit depends on the model.
    dropNamed(card, "driver", "address");
  }
  if (!nic.virtualport && !imported) dropNamed(card, "virtualport");
  if (nic.virtualport && !hasPort(card, nic, imported)) {
    const { type, interfaceId: interfaceid } = nic.virtualport;
    put(
      card,
      element("virtualport", { type }, interfaceid !== undefined && element("parameters", { interfaceid })),
    );
  }
  for (const part of parts.filter((one) => !hasPart(card, nic, one))) {
    const xml = OPTIONAL[part].xml(nic);
    if (xml) put(card, xml);
    else dropNamed(card, part);
  }
}
