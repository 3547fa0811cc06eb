/** How to reach a machine over SSH. `Bootstrap` takes it as it is. */
export interface Connection {
  /** The machine's address. */
  host: string;
  /**
   * The SSH port.
   * @default 22
   */
  port?: number;
  /** The account to log in to, where the machine's resource knows it. */
  user?: string;
  /** The machine's id. It tells a replacement from the machine that had the same address before. */
  machineId?: string;
}
