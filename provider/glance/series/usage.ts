/** Asks Nova and Cinder what was made from an image. */
import { hasStatus, type Session } from "../../openstack";
import { Glance, type Image } from "../api";

interface Volume {
  id: string;
  volume_image_metadata?: { image_id?: string };
}

export interface Usage {
  /** Such as "the server ID". */
  users: string[];
  /** Other projects can use the image, and the credentials do not show their servers and volumes. */
  mayHaveOthers: boolean;
}

async function serversOf(session: Session, image: string) {
  if (!session.offers("compute")) return { servers: [], seesAll: !session.offers("volume") };
  const list = (query: object) =>
    session.service("compute").list<{ id: string }>("/servers", "servers", { query: { image, ...query } });
  try {
    return { servers: await list({ all_tenants: true }), seesAll: true };
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return { servers: await list({}), seesAll: false };
  }
}

/** A server that boots from a volume names no image: its volume does. */
export async function usageOf(session: Session, image: Image): Promise<Usage> {
  const [{ servers, seesAll }, volumes] = await Promise.all([
    serversOf(session, image.id),
    // Cinder lets only administrators filter by image, and ignores `all_tenants` from the others.
    session.offers("volume")
      ? session.service("volume").list<Volume>("/volumes/detail", "volumes", { query: { all_tenants: true } })
      : [],
  ]);
  const users = [
    ...servers.map(({ id }) => `the server ${id}`),
    ...volumes
      .filter((one) => one.volume_image_metadata?.image_id === image.id)
      .map(({ id }) => `the volume ${id}`),
  ];
  const isOpenToOthers = async () =>
    image.visibility === "public" ||
    image.visibility === "community" ||
    (await new Glance(session).members(image)).length > 0;
  return { users, mayHaveOthers: !seesAll && (await isOpenToOthers()) };
}
