import { formatPath, type Path } from "./paths";

/** Bad input. `problem` says what is wrong and the fix, and quotes no value that may be secret. */
export class InputError extends Error {
  constructor(
    readonly path: Path | string,
    readonly problem: string,
    options?: ErrorOptions,
  ) {
    super(`${typeof path === "string" ? path : formatPath(path)}: ${problem}`, options);
  }
}

/** The service refused the credentials. */
export class CredentialsError extends InputError {}

/** A call that changes something failed in such a way that the service may have acted on it. */
export class UncertainError extends Error {}

/** Something unique is held by an object that this create did not make. */
export class TakenError extends Error {
  /**
   * @param what Such as `The name "web"`.
   * @param holder The holder's id or name, as `import` takes it.
   */
  constructor(what: string, holder: string) {
    super(
      `${what} is taken by ${holder}, which was left as it is. To manage that object, set the resource ` +
        `option import: "${holder}". If it is this resource and you are replacing it, set the resource ` +
        "option deleteBeforeReplace: true. Otherwise choose another value.",
    );
  }
}

/** Another error, and lines to show beneath it that state does not keep, such as the end of a log. */
export class ErrorWithDetails extends Error {
  constructor(
    cause: unknown,
    readonly details: string,
  ) {
    super(messageOf(cause), { cause });
  }
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // Node gives an empty message when every address of a host refuses the connection.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join("; ");
  return error.message;
}

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof Error && "code" in error && error.code === code;
}
