export interface Attributes {
  /** The permission bits alone. */
  mode: number;
  uid: number;
  gid: number;
}

export interface Entry extends Attributes {
  kind: "file" | "folder" | "link" | "other";
}

/**
 * One filesystem in an image. Every path is absolute, and all its folders are real ones that exist:
 * `GuestRoot` sees to that, so that no link is ever followed by anything else.
 */
export interface Filesystem {
  stat(path: string): Promise<Entry | undefined>;
  read(path: string): Promise<Buffer>;
  readLink(path: string): Promise<string>;
  remove(path: string): Promise<void>;
  /** This and the next two need a path that is free. */
  makeFile(path: string, content: Buffer, attributes: Attributes): Promise<void>;
  makeFolder(path: string, attributes: Attributes): Promise<void>;
  makeLink(path: string, target: string): Promise<void>;
  /** The SELinux context, if there is one and it can be read. */
  label(path: string): Promise<string | undefined>;
  setLabel(path: string, label: string): Promise<void>;
}

export const SELINUX_ATTRIBUTE = "security.selinux";

/** Finds a context, such as `system_u:object_r:etc_t:s0`, in what a program printed. */
export function labelIn(output: string): string | undefined {
  return /\w+:\w+:\w+(:[\w:.,-]+)?/.exec(output)?.[0];
}
