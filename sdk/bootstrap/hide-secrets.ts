/** The `command` plugin prints all the output of a command that fails, so secrets are taken out on the machine. */
import { quote } from "shlex";
import { spellingsOf } from "../../provider/formats/escapes";
import { textsIn } from "../../provider/lifecycle/paths";

const STATUS_LABEL = "pulumi-exit-status:";

/**
 * Reads `count` lines of secrets, then the output, then the exit status. A word is hidden if it has six characters
 * in a row of a secret, or a shorter word of one, which holds whatever is escaped or cut off around them.
 */
const FILTER = `
function isSecret(word,  at, n, tokens) {
  for (at = 1; at + 5 <= length(word); at++) if (substr(word, at, 6) in parts) return 1
  for (n = split(word, tokens, /[^A-Za-z0-9]+/); n > 0; n--) if (tokens[n] in words) return 1
  for (at in short) if (index(word, at)) return 1
  return word in words
}
BEGIN { status = 1 }
NR <= count {
  for (at = 1; at + 5 <= length($0); at++) parts[substr($0, at, 6)] = 1
  for (n = split($0, tokens, /[^A-Za-z0-9]+/); n > 0; n--) if (length(tokens[n]) >= 4) words[tokens[n]] = 1
  for (n = 1; n <= NF; n++) if (length($n) >= 4 || NF == 1) words[$n] = 1
  if (NF == 1 && length($1) >= 4 && length($1) < 6) short[$1] = 1
  next
}
index($0, "${STATUS_LABEL}") == 1 { status = substr($0, ${STATUS_LABEL.length + 1}) + 0; next }
index($0, public) == 1 { print; next }
{
  for (rest = $0; match(rest, /[^ \\t]+/); rest = substr(rest, start + size)) {
    start = RSTART; size = RLENGTH; word = substr(rest, start, size)
    printf "%s%s", substr(rest, 1, start - 1), (isSecret(word) ? "[secret]" : word)
  }
  print rest
}
END { exit status }`;

/** A secret inside longer text, such as `user:password`, has one of three spellings in base64. */
const inBase64 = (text: string) => [1, 2].map((skip) => Buffer.from(text).subarray(skip).toString("base64"));

/** @param publicLabel Lines that start with it are left as they are. */
export function withSecretsHidden(script: string, secrets: unknown, publicLabel: string): string {
  const spellings = textsIn(secrets).flatMap((text) => [...spellingsOf(text), ...inBase64(text)]);
  const lines = [...new Set(spellings)].join("\n").split("\n");
  return `{ command -v awk >/dev/null || { echo 'Keeping secrets out of the output needs awk on the machine. Install it from user data.' >&2; exit 1; }
{ printf '%s\\n' ${quote(lines.join("\n"))}
( ${script}) 2>&1
printf '\\n${STATUS_LABEL}%s\\n' "$?"
} | LC_ALL=C awk -v count=${lines.length} -v public=${quote(publicLabel)} ${quote(FILTER)}
} </dev/null
`;
}
