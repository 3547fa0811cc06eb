/** Kept-alive connections, with one cloud's TLS settings and no other's. */
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { createSecureContext, rootCertificates } from "node:tls";
import { InputError, messageOf } from "../../lifecycle/errors";
import { isPem, type Tls } from "../settings/resolve";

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

/** Python trusts the system's authorities, where a private cloud's often is. Node by itself does not. */
function usualBundles(): string[] {
  const { REQUESTS_CA_BUNDLE, CURL_CA_BUNDLE, SSL_CERT_FILE, NODE_EXTRA_CA_CERTS } = process.env;
  const named = [REQUESTS_CA_BUNDLE, CURL_CA_BUNDLE, SSL_CERT_FILE, NODE_EXTRA_CA_CERTS];
  return [...named, SYSTEM_BUNDLES.find(existsSync)].flatMap((path) =>
    path && existsSync(path) ? path : [],
  );
}

function authoritiesOf({ insecure, caCert }: Tls): string | string[] | undefined {
  if (insecure) return undefined;
  return pemOf("caCert", caCert) ?? [...rootCertificates, ...usualBundles().map(readPems)];
}

function makeHttpsAgent(tls: Tls): https.Agent {
  const cert = pemOf("clientCert", tls.clientCert);
  const key = pemOf("clientKey", tls.clientKey) ?? cert;
  const ca = authoritiesOf(tls);
  if (key && !cert) throw new InputError("cloud.clientCert", "is required, since a client key is given.");
  try {
    // Made once, or every connection would parse the authorities again.
    const secureContext = createSecureContext({ ca, cert, key });
    return new https.Agent({ ...POOLING, secureContext, rejectUnauthorized: !tls.insecure });
  } catch (error) {
    throw new InputError(
      "cloud.clientCert",
      `cannot be used (${messageOf(error)}). Give its own key, without a passphrase, in clientKey or in the same file.`,
    );
  }
}

const httpAgent = new http.Agent(POOLING);
const httpsAgents = new Map<string, https.Agent>();

export function agentFor(url: URL, tls: Tls): { httpAgent: http.Agent } | { httpsAgent: https.Agent } {
  if (url.protocol === "http:") return { httpAgent };
  const id = JSON.stringify([tls, usualBundles()]);
  const httpsAgent = httpsAgents.get(id) ?? makeHttpsAgent(tls);
  httpsAgents.set(id, httpsAgent);
  return { httpsAgent };
}
