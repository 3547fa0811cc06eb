/** How a remote procedure is declared. Numbers and fields are those of libvirt's `remote_protocol.x`. */
import { type Codec, type Fields, int, string, struct, type StructOf, uuid, type ValueOf } from "./xdr";

export interface Procedure<A, R> {
  name: string;
  number: number;
  /** Left out for those of `remote_protocol.x`. */
  program?: number;
  /** Whether it is simply sent again when its reply is lost. */
  repeatable: boolean;
  args: Codec<A>;
  result: Codec<R>;
}

type None = Record<never, never>;

function declaring(repeatable: boolean) {
  return <A extends Fields, R extends Fields = None>(
    number: number,
    args: A,
    result = {} as R,
  ): Procedure<StructOf<A>, StructOf<R>> => ({
    name: `procedure ${number}`,
    number,
    repeatable,
    args: struct(args),
    result: struct(result),
  });
}

/** A procedure that only reads, or that ends the same way however often it is called. */
export const repeatable = declaring(true);

/** A procedure whose repeat could fail or act twice. Losing its reply is an `UncertainError`. */
export const action = declaring(false);

/** Names each procedure after its key, for messages. */
export function procedures<T extends Record<string, { name: string }>>(noun: string, table: T): T {
  for (const [key, procedure] of Object.entries(table)) procedure.name = `${noun}.${key}`;
  return table;
}

export const domainRef = struct({ name: string, uuid, id: int });
export const networkRef = struct({ name: string, uuid });
export const poolRef = struct({ name: string, uuid });
export const volumeRef = struct({ pool: string, name: string, key: string });

export type DomainRef = ValueOf<typeof domainRef>;
export type NetworkRef = ValueOf<typeof networkRef>;
export type PoolRef = ValueOf<typeof poolRef>;
export type VolumeRef = ValueOf<typeof volumeRef>;
