/** Node names the system call that failed. A firewall that drops packets shows as silence. */
const UNREACHABLE = / failed: (connect|getaddrinfo|no reply) /;

/** Adds a way out to the error of a call that found nobody at its address. The error keeps its class. */
export function advising(error: unknown, advice: string): unknown {
  if (error instanceof Error && UNREACHABLE.test(error.message)) error.message += ` ${advice}`;
  return error;
}
