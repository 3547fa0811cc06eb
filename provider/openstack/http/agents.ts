/** Kept-alive connections, with one cloud's TLS settings and no other's. */
import { readdirSync, readFileSync, statSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import { InputError, messageOf } from "../../lifecycle/errors";
import { isPem, type Tls } from "../settings/resolve";

export interface Agents {
  httpAgent: http.Agent;
  httpsAgent: https.Agent;
}

/** Apache closes an idle connection after 5 s, and a request that meets the closing is lost. */
const POOLING = { keepAlive: true, timeout: 4000 };

function readPems(path: string): string {
  if (!statSync(path).isDirectory()) return readFileSync(path, "utf8");
  const files = readdirSync(path).map((name) => join(path, name));
  const texts = files.filter((file) => statSync(file, { throwIfNoEntry: false })?.isFile()).map(readPems);
  return texts.filter(isPem).join("\n");
}

function pemOf(setting: string, pemOrPath: string | undefined): string | undefined {
  if (pemOrPath === undefined || isPem(pemOrPath)) return pemOrPath;
  let text: string;
  try {
    text = readPems(pemOrPath);
  } catch (error) {
    // What is neither PEM nor a file may be a mangled key.
    const why = setting === "clientKey" ? "" : ` (${messageOf(error)})`;
    throw new InputError(["cloud", setting], `is neither PEM text nor a file that can be read${why}.`);
  }
  if (isPem(text)) return text;
  throw new InputError(["cloud", setting], `${pemOrPath} holds no PEM data. Convert it with openssl.`);
}

function makeAgents(tls: Tls): Agents {
  const cert = pemOf("clientCert", tls.clientCert);
  const key = pemOf("clientKey", tls.clientKey) ?? cert;
  const ca = tls.insecure ? undefined : pemOf("caCert", tls.caCert);
  if (key && !cert) throw new InputError("cloud.clientCert", "is required, since a client key is given.");
  try {
    if (cert) createSecureContext({ cert, key });
  } catch (error) {
    throw new InputError(
      "cloud.clientCert",
      `cannot be used (${messageOf(error)}). Give its own key, without a passphrase, in clientKey or in the same file.`,
    );
  }
  return {
    httpAgent: new http.Agent(POOLING),
    httpsAgent: new https.Agent({ ...POOLING, ca, cert, key, rejectUnauthorized: !tls.insecure }),
  };
}

const made = new Map<string, Agents>();

export function agentsFor(tls: Tls): Agents {
  const id = JSON.stringify(tls);
  const agents = made.get(id) ?? makeAgents(tls);
  made.set(id, agents);
  return agents;
}
