/**
 * The shell text that Bootstrap sends to `sh -s`. It all travels on standard input, and values pass only
 * through the shell's own `printf` and `export`, so none reaches a command line on either machine.
 */
import { posix } from "node:path";
import { quote } from "shlex";
import { deepMerge } from "../../provider/formats/merge";
import { HAS_SALT, installScript, minionFiles } from "../../provider/seed/salt";
import { DEFAULT_KEY_BITS, type SaltMinion } from "../../provider/seed/schema";
import { unixText } from "../../provider/seed/text";
import { withSecretsHidden } from "./hide-secrets";
import type { Work } from "./settings";

const KEY_LABEL = "pulumi-minion-key:";
const FOLDER = "/var/lib/pulumi-private-cloud";

const fail = (message: string) => `{ echo ${quote(message)} >&2; exit 1; }`;

/** Status 2 means that cloud-init finished, with warnings. BusyBox's `timeout` gives 143 where others give 124. */
function awaitCloudInit(minutes: number): string {
  const advice = "To go on regardless, set waitForCloudInit: false.";
  return `if command -v cloud-init >/dev/null; then
  status=0; timeout ${Math.ceil(minutes * 60)} cloud-init status --wait >/dev/null || status=$?
  case $status in
    0|2) ;;
    124|143) ${fail(`cloud-init was not done after ${minutes} minutes. To wait longer, set timeoutMinutes.`)} ;;
    *) cloud-init status --long >&2 || :; ${fail(`cloud-init failed. ${advice}`)} ;;
  esac
fi`;
}

/** A file lets the script name its own interpreter. It is not in /tmp, which may forbid running it. */
function runScript(script: string): string {
  const text = unixText(script);
  return `mkdir -p ${FOLDER}; pulumi_script=$(mktemp ${FOLDER}/script.XXXXXX)
printf %s ${quote(text.startsWith("#!") ? text : `#!/bin/sh -e\n${text}`)} >"$pulumi_script"
chmod 700 "$pulumi_script"; "$pulumi_script"; rm -f "$pulumi_script"`;
}

function minionLayout(minion: SaltMinion) {
  const conf = deepMerge({ master: minion.master, ...(minion.id && { id: minion.id }) }, minion.config);
  const files = minionFiles({ conf, private_key: minion.privateKey && `${minion.privateKey.trim()}\n` });
  const pathOf = (name: string) =>
    quote(files.find(({ path }) => posix.basename(path) === name)?.path ?? name);
  return {
    conf,
    files,
    config: pathOf("minion"),
    key: pathOf("minion.pem"),
    publicKey: pathOf("minion.pub"),
  };
}

function reportKey(minion: SaltMinion): string {
  return `key=$(tr '\\n' '|' <${minionLayout(minion).publicKey}) && printf '\\n${KEY_LABEL}%s\\n' "$key"`;
}

/** A key that the machine has is kept, so that its master still knows it after another run. */
function setUpMinion(minion: SaltMinion): string {
  const { conf, files, config, key, publicKey } = minionLayout(minion);
  const installer = installScript(minion);
  const write = ({ path, content }: { path: string; content: string }) =>
    `printf %s ${quote(content)} >${quote(path)}`;
  return [
    ...(installer ? [`if ! ${HAS_SALT}; then\n${runScript(installer)}\nfi`] : []),
    `command -v openssl >/dev/null || ${fail("saltMinion needs openssl on the machine. Install it from user data.")}`,
    `mkdir -p "$(dirname ${config})" "$(dirname ${key})"; (umask 077`,
    ...files.filter(({ content }) => content).map(write),
    ...("id" in conf ? [] : [`printf 'id: "%s"\\n' "$(uname -n)" >>${config}`]),
    `[ -s ${key} ] || openssl genrsa -out ${key} ${minion.keySizeBits ?? DEFAULT_KEY_BITS} 2>/dev/null`,
    `openssl rsa -in ${key} -pubout -out ${publicKey} 2>/dev/null)`,
    ...files.map(({ path, mode }) => `chmod ${mode.toString(8)} ${quote(path)}`),
    `if ${HAS_SALT}; then systemctl enable salt-minion || :; systemctl restart salt-minion || service salt-minion restart; fi`,
    reportKey(minion),
  ].join("\n");
}

/** What runs as root. The braces make the shell read all of it before any command can read the rest. */
function rootScript(work: Work): string {
  const { script, saltMinion, environment = {}, waitForCloudInit = true, timeoutMinutes = 10 } = work;
  return [
    `{ set -eu; pulumi_script=; trap '[ -z "$pulumi_script" ] || rm -f "$pulumi_script"' EXIT; trap 'exit 1' HUP INT TERM PIPE`,
    // Outside a login shell, some systems leave these out even for root.
    'export PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin"',
    ...(waitForCloudInit ? [awaitCloudInit(timeoutMinutes)] : []),
    ...(saltMinion ? [setUpMinion(saltMinion)] : []),
    ...Object.entries(environment).map(([name, value]) => `export ${name}=${quote(value)}`),
    ...(script === undefined ? [] : [runScript(script)]),
    "} </dev/null\n",
  ].join("\n");
}

/** The plugin forgets what a command printed whenever an input changes, so an update prints the key again. */
export const COMMANDS = { create: "sh -s", update: "sh -s report" };

/** What both commands read. The password is tried by itself first, or sudo would take the script for more tries. */
export function standardInput(work: Work, password: string | undefined, secrets: unknown[] = []): string {
  const script = rootScript(work);
  const alsoSecret = [password, work.saltMinion?.privateKey];
  const hidden = secrets.length > 0 ? withSecretsHidden(script, [secrets, alsoSecret], KEY_LABEL) : script;
  const report = work.saltMinion ? `work=${quote(reportKey(work.saltMinion))}` : "exit 0";
  const withPassword = `elif printf '%s\\n' "$password" | sudo -k -S -p '' true 2>/dev/null; then
  printf '%s\\n%s' "$password" "$work" | sudo -k -S -p '' sh -s`;
  return [
    `{ work=${quote(hidden)}`,
    `if [ "$*" = report ]; then ${report}; fi`,
    ...(password === undefined ? [] : [`password=${quote(password)}`]),
    `if [ "$(id -u)" = 0 ]; then printf %s "$work" | sh -s`,
    `elif sudo -k -n true 2>/dev/null; then printf %s "$work" | sudo -n sh -s`,
    `elif doas -n true 2>/dev/null; then printf %s "$work" | doas -n sh -s`,
    ...(password === undefined ? [] : [withPassword]),
    `else ${fail("This user cannot become root. Log in as root, let the user run sudo or doas, or set the password that sudo asks for. doas must ask for none (nopass).")}`,
    "fi; } </dev/null\n",
  ].join("\n");
}

export function minionKeyIn(printed: string): string | undefined {
  return new RegExp(`^${KEY_LABEL}(.*)$`, "m").exec(printed)?.[1]?.replaceAll("|", "\n");
}
