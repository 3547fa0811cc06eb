/** libvirt's notation for a set of the host's CPUs, such as `0-7,^4`. */

const MOST_CPUS = 8192;

/** In rising order. Empty if the text is not such a set. */
export function cpusIn(cpuset: string): number[] {
  const cpus = new Set<number>();
  for (const item of cpuset.split(",")) {
    const [, excluded, from, to = from] = /^\s*(?:\^(\d+)|(\d+)(?:-(\d+))?)\s*$/.exec(item) ?? [];
    if (excluded !== undefined) cpus.delete(Number(excluded));
    else if (Number(from) <= Number(to) && Number(to) < MOST_CPUS) {
      for (let cpu = Number(from); cpu <= Number(to); cpu++) cpus.add(cpu);
    } else return [];
  }
  return [...cpus].sort((a, b) => a - b);
}
