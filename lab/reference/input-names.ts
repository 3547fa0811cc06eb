/** The list by which the SDK makes an output for every input, without loading the providers. */
import providers from "../../provider";

export function inputNamesFile(): string {
  const lines = Object.entries(providers).map(([exported, { definition }]) => {
    const className = exported.charAt(0).toUpperCase() + exported.slice(1);
    const names = Object.keys(definition.fields).map((name) => JSON.stringify(name));
    return `  ${className}: [${names.sort().join(", ")}],\n`;
  });
  return (
    "/** Generated from the descriptors by `npm run format`. */\n" +
    `// prettier-ignore\nexport const INPUT_NAMES: Record<string, string[] | undefined> = {\n${lines.join("")}};\n`
  );
}
