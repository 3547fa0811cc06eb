/** Kept-alive connections and the CAs that they trust. One cloud's TLS settings never reach another's calls. */
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { createSecureContext, rootCertificates } from "node:tls";
import { InputError, messageOf } from "../lifecycle/errors";

/** The settings of a `cloud` input. Each of the first three is PEM text or an absolute path. */
export interface Tls {
  caCert?: string;
  clientCert?: string;
  clientKey?: string;
  insecure?: boolean;
}

export const isPem = (text: string): boolean => text.includes("-----BEGIN ");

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

const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

/** Python and curl trust the system's CAs, where a private cloud's often is. Node by itself does not. */
function defaultBundles(): string[] {
  const { REQUESTS_CA_BUNDLE, CURL_CA_BUNDLE, SSL_CERT_FILE, NODE_EXTRA_CA_CERTS } = process.env;
  const named = [REQUESTS_CA_BUNDLE, CURL_CA_BUNDLE, SSL_CERT_FILE, NODE_EXTRA_CA_CERTS];
  // They often name one file, which takes 25 ms to parse each time.
  return [...new Set([...named, SYSTEM_BUNDLES.find(existsSync)].flatMap((path) => path || []))];
}

/** As in Node, a variable that names a missing or unreadable file breaks no connection that does not need it. */
function readBundle(path: string): string[] {
  try {
    return [readPems(path)];
  } catch {
    return [];
  }
}

function trustedCas({ insecure, caCert }: Tls): string | string[] | undefined {
  if (insecure) return undefined;
  return pemOf("caCert", caCert) ?? [...rootCertificates, ...defaultBundles().flatMap(readBundle)];
}

function makeHttpsAgent(tls: Tls): https.Agent {
  const cert = pemOf("clientCert", tls.clientCert);
  const key = pemOf("clientKey", tls.clientKey) ?? cert;
  const ca = trustedCas(tls);
  if (key && !cert) throw new InputError("cloud.clientCert", "is required, since a client key is given.");
  try {
    // Made once, or every connection would parse the CAs again.
    const secureContext = createSecureContext({ ca, cert, key });
    const verification = tls.insecure === undefined ? {} : { rejectUnauthorized: !tls.insecure };
    return new https.Agent({ ...POOLING, secureContext, ...verification });
  } catch (error) {
    throw new InputError(
      "cloud.clientCert",
      `cannot be used (${messageOf(error)}). Give its own key, without a passphrase, in clientKey or in the same file.`,
    );
  }
}

export const httpAgent = new http.Agent(POOLING);

const httpsAgents = new Map<string, https.Agent>();

export function httpsAgent(tls: Tls = {}): https.Agent {
  const id = JSON.stringify([tls, defaultBundles()]);
  const agent = httpsAgents.get(id) ?? makeHttpsAgent(tls);
  httpsAgents.set(id, agent);
  return agent;
}
