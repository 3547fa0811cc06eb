/** What `adopt` says beside the program. `--json` prints a `Report`, so its keys only ever grow. */

interface Listed {
  kind: string;
  id: string;
  name: string;
}

export interface Report {
  adopted: (Listed & { logicalName: string; unmanaged: string[] })[];
  unmanaged: (Listed & { reason: string })[];
  leftOut: { marked: number; ownedByStacks: number };
  config: { key: string; usedBy: string; stored: boolean }[];
}

const section = (title: string, lines: string[]) =>
  lines.length > 0 ? [title, ...lines.map((line) => `  ${line}`)] : [];
const label = ({ kind, id, name }: Listed) => `${kind} ${JSON.stringify(name || id)}`;

export function summaryOf({ adopted, unmanaged, leftOut, config }: Report): string {
  const counts = [...new Set(adopted.map(({ kind }) => kind))].map((kind) => {
    const count = adopted.filter((one) => one.kind === kind).length;
    return `${count} ${kind}${count > 1 ? "s" : ""}`;
  });
  return [
    counts.length > 0 ? `The program imports ${counts.join(", ")}.` : "There is nothing to import.",
    ...(leftOut.marked ? [`Left out, since this package made them: ${leftOut.marked}.`] : []),
    ...(leftOut.ownedByStacks ? [`Left out, since a Heat stack owns them: ${leftOut.ownedByStacks}.`] : []),
    ...section(
      "These stay unmanaged:",
      unmanaged.map((one) => `${label(one)}: ${one.reason}`),
    ),
    ...section(
      "These parts stay as they are, and unmanaged:",
      adopted.flatMap((one) =>
        one.unmanaged.length > 0 ? `${label(one)}: ${one.unmanaged.join("; ")}` : [],
      ),
    ),
    ...section(
      config.every(({ stored }) => stored)
        ? "These secrets are now in the stack's configuration:"
        : "Set these with `pulumi config set --secret KEY`, or have them stored by running this with --stack NAME:",
      config.map(({ key, usedBy }) => `${key}: ${usedBy}`),
    ),
  ].join("\n");
}
