/** The guest's users and groups, from its own /etc/passwd and /etc/group. */

import { type GuestRoot, ROOT_FILE } from "./guest-root";

export interface Account {
  uid: number;
  gid: number;
  home: string;
}

/** The range that useradd gives to people. */
const FIRST_ID = 1000;
const LAST_ID = 60_000;

async function table(root: GuestRoot, name: "passwd" | "group"): Promise<string[][]> {
  return ((await root.read(`/etc/${name}`)) ?? "").split("\n").map((line) => line.split(":"));
}

function nextId(rows: string[][]): number {
  const taken = rows.map((row) => Number(row[2])).filter((id) => id >= FIRST_ID && id < LAST_ID);
  return Math.max(FIRST_ID - 1, ...taken) + 1;
}

export function withLines(text: string, lines: string[]): string {
  const present = text.split("\n");
  const added = lines.filter((line) => !present.includes(line)).map((line) => `${line}\n`);
  return (text === "" || text.endsWith("\n") ? text : `${text}\n`) + added.join("");
}

/** The shadow files are left out where the image does without them. */
async function addRow(root: GuestRoot, name: string, row: (string | number)[]): Promise<void> {
  if (name.endsWith("shadow") && !(await root.exists(`/etc/${name}`))) return;
  await root.change(`/etc/${name}`, (text) => withLines(text, [row.join(":")]));
}

async function findAccount(root: GuestRoot, user: string): Promise<Account | undefined> {
  const row = (await table(root, "passwd")).find(([name]) => name === user);
  return (
    row && { uid: Number(row[2]), gid: Number(row[3]), home: Buffer.from(row[5] ?? "/", "latin1").toString() }
  );
}

async function findGroup(root: GuestRoot, group: string): Promise<number | undefined> {
  const row = (await table(root, "group")).find(([name]) => name === group);
  return row && Number(row[2]);
}

async function addGroup(root: GuestRoot, group: string): Promise<number> {
  const gid = nextId(await table(root, "group"));
  await addRow(root, "group", [group, "x", gid, ""]);
  await addRow(root, "gshadow", [group, "!", "", ""]);
  return gid;
}

/** An account that is made is like cloud-init's default user: it has no password, and may use sudo. */
export async function ensureAccount(root: GuestRoot, user: string): Promise<Account> {
  const existing = await findAccount(root, user);
  if (existing) return existing;
  const uid = nextId(await table(root, "passwd"));
  const gid = (await findGroup(root, user)) ?? (await addGroup(root, user));
  const home = `/home/${user}`;
  const shell = (await root.exists("/bin/bash")) ? "/bin/bash" : "/bin/sh";
  // Not "!", which an sshd without PAM takes for a locked account and refuses even with a key.
  const noPassword = "*";
  await addRow(root, "passwd", [
    user,
    (await root.exists("/etc/shadow")) ? "x" : noPassword,
    uid,
    gid,
    "",
    home,
    shell,
  ]);
  await addRow(root, "shadow", [user, noPassword, "", 0, 99999, 7, "", "", ""]);
  await root.ensureFolder(home, { mode: 0o700, uid, gid });
  if (await root.exists("/etc/sudoers.d")) {
    await root.write("/etc/sudoers.d/90-seeded-user", `${user} ALL=(ALL) NOPASSWD:ALL\n`, {
      ...ROOT_FILE,
      mode: 0o440,
    });
  }
  return { uid, gid, home };
}

/** As with cloud-init, an owner without a group leaves the group root's. */
export async function idsOf(root: GuestRoot, owner: string): Promise<{ uid: number; gid: number }> {
  const [user = "", group] = owner.split(":");
  const uid = (await findAccount(root, user))?.uid;
  const gid = group === undefined ? 0 : await findGroup(root, group);
  if (uid === undefined || gid === undefined) {
    throw new Error(`It has no ${uid === undefined ? `user "${user}"` : `group "${group}"`} to own a file.`);
  }
  return { uid, gid };
}
