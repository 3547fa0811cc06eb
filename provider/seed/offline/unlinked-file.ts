import { randomUUID } from "node:crypto";
import { open, readlink, unlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

/**
 * A seeded disk holds secrets, so it is kept in a file that no folder lists. Other programs of this user
 * reach it through /proc, and it vanishes with this process however that ends.
 */
export async function withUnlinkedFile<T>(use: (path: string) => Promise<T>): Promise<T> {
  const name = join(tmpdir(), `private-cloud-${randomUUID()}`);
  const file = await open(name, "wx+", 0o600);
  try {
    await unlink(name);
    return await use(`/proc/${await readlink("/proc/self")}/fd/${file.fd}`);
  } finally {
    await file.close();
  }
}
