import assert from "node:assert/strict";
import fs from "node:fs";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { mock } from "node:test";
import { fetchBytes } from "../../../sdk/heat/file-urls";
import { execFileSync } from "../../support/child-process";
import { rawImage, useEmptyCache, useImageServer } from "../../support/images";
import { scratchFolder, withEnv } from "../../support/scratch";
import { listen } from "../../support/servers";
import { fetched } from "../../process/images/fetching";

const SYSTEM_BUNDLE = "/etc/ssl/certs/ca-certificates.crt";

describe("a download from an HTTPS server with a private CA", () => {
  const folder = scratchFolder();
  const [cert, key] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  const bytes = rawImage();
  const plain = useImageServer();
  useEmptyCache();
  let server: Server;
  let url: string;
  const download = async (location = url) => assert.ok((await fetched({ location })).bytes.equals(bytes));

  before(async () => {
    const newKey = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", key];
    const names = ["-subj", "/CN=images", "-addext", "subjectAltName=IP:127.0.0.1"];
    const request = ["req", "-config", "/dev/null", "-x509", "-out", cert];
    execFileSync("openssl", [...request, ...newKey, ...names], { stdio: "pipe" });
    const tls = { cert: fs.readFileSync(cert), key: fs.readFileSync(key) };
    server = createServer(tls, (_, response) => response.end(bytes));
    await listen(server);
    url = `https://127.0.0.1:${(server.address() as AddressInfo).port}/disk.img`;
  });
  after(() => server.close().closeAllConnections());
  afterEach(() => mock.restoreAll());

  it("is refused, with the fix, while the CA is unknown", async () => {
    await assert.rejects(download(), /location: Cannot fetch https.*self-signed certificate\. To trust a CA/);
  });

  it("trusts the system's bundle", async () => {
    // The machine's own bundle must not change, so this process alone reads another file in its place.
    const { readFileSync } = fs;
    mock.method(fs, "readFileSync", (path, options) =>
      readFileSync(path === SYSTEM_BUNDLE ? cert : path, options),
    );
    // CAs are read once for each value of the variables. A file that is missing adds none.
    await withEnv({ SSL_CERT_FILE: join(folder, "missing.pem") }, download);
  });

  for (const variable of ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"]) {
    it(`trusts ${variable}`, () => withEnv({ [variable]: cert }, download));
  }

  it("trusts the same CAs after a redirect from plain HTTP", async () => {
    const intercept = (_, response) => response.writeHead(302, { location: url }).end();
    await withEnv({ SSL_CERT_FILE: cert }, () => download(plain.publish("", { intercept }).url));
  });

  it("trusts the same CAs for a Heat template's file", async () => {
    await assert.rejects(fetchBytes(new URL(url)), /could not be fetched \(self-signed certificate\)/);
    assert.ok(bytes.equals(await withEnv({ SSL_CERT_FILE: cert }, () => fetchBytes(new URL(url)))));
  });
});
