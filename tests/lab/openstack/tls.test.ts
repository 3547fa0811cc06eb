import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import http from "node:http";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { execFileSync } from "../../support/child-process";
import { sessionOf } from "../../support/clouds";
import { Front } from "../../support/front";
import { endpoint, labSettings } from "../../support/openstack";
import { scratchFolder, withEnv } from "../../support/scratch";
import { listen } from "../../support/servers";

describe("with TLS in front of the lab", () => {
  const folder = scratchFolder();
  const file = (name: string) => join(folder, name);
  const pem = (name: string) => readFileSync(file(name), "utf8");
  let keystone: Front, glance: Front, strict: Front;

  function issue(name: string, ...more: string[]) {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", `${name}.key`];
    const request = ["req", "-config", "/dev/null", "-x509", "-subj", `/CN=${name}`, "-out", `${name}.pem`];
    execFileSync("openssl", [...request, ...key, ...more], { cwd: folder, stdio: "pipe" });
  }

  before(async () => {
    issue("ca", "-addext", "basicConstraints=critical,CA:TRUE");
    issue("server", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1");
    issue("client", "-CA", "ca.pem", "-CAkey", "ca.key");
    const tls = { cert: pem("server.pem"), key: pem("server.key") };
    keystone = await Front.before(labSettings().authUrl, tls);
    glance = await Front.before(await endpoint("image"), tls);
    strict = await Front.before(await endpoint("image"), { ...tls, ca: pem("ca.pem"), requestCert: true });
  });
  after(() => [keystone, glance, strict].forEach((front) => front.close()));

  async function reach(settings, image = glance) {
    const cloud = {
      ...labSettings(),
      authUrl: keystone.url,
      endpointOverrides: { image: image.url },
      ...settings,
    };
    const session = await sessionOf({ cloud });
    assert.equal(
      (await session.service("image").list("/images", "images", { query: { name: "base" } })).length,
      1,
    );
    return session;
  }

  it("a CA works as a path, a folder or PEM text, and the location is the same", async () => {
    const { key } = (await sessionOf({})).location;
    for (const caCert of [file("ca.pem"), folder, pem("ca.pem")])
      assert.deepEqual((await reach({ caCert })).location.key, key);
  });

  it("the CAs that Python trusts are trusted", async () => {
    await withEnv({ REQUESTS_CA_BUNDLE: file("ca.pem") }, () => reach({ maxRetries: 1 }));
  });

  it("insecure holds for that cloud only, and a refusal names the fix", async () => {
    await reach({ insecure: true });
    await assert.rejects(reach({}), /Keystone: POST .*certificate.*caCert/);
    await assert.rejects(fetch(glance.url), /fetch failed/);
  });

  it("a client certificate works as paths, or as text with its key", async () => {
    const caCert = file("ca.pem");
    await reach({ caCert, clientCert: file("client.pem"), clientKey: file("client.key") }, strict);
    await reach({ caCert, clientCert: pem("client.pem") + pem("client.key") }, strict);
    await assert.rejects(reach({ caCert, maxRetries: 0 }, strict), /Glance: GET .* failed/);
  });

  it("a certificate that cannot be used is named", async () => {
    await assert.rejects(
      reach({ caCert: file("none.pem") }),
      /cloud\.caCert: is neither PEM text nor a file/,
    );
    await assert.rejects(reach({ caCert: __filename }), /cloud\.caCert: .* holds no PEM data/);
    await assert.rejects(
      reach({ clientCert: file("client.pem"), clientKey: file("ca.key") }),
      /cloud\.clientCert: cannot be used/,
    );
  });

  it("https_proxy carries the calls, with the cloud's own CA and certificate, unless no_proxy says not", async () => {
    const tunnels: string[] = [];
    const proxy = http.createServer().on("connect", (request, client) => {
      tunnels.push(request.url!);
      const server = connect(Number(request.url!.split(":")[1]), "127.0.0.1", () =>
        client.write("HTTP/1.1 200 OK\r\n\r\n"),
      );
      client
        .on("error", () => server.destroy())
        .pipe(server)
        .on("error", () => client.destroy())
        .pipe(client);
    });
    await listen(proxy);
    const https_proxy = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
    const settings = {
      caCert: file("ca.pem"),
      clientCert: file("client.pem"),
      clientKey: file("client.key"),
    };
    try {
      await withEnv({ https_proxy, no_proxy: "127.0.0.1" }, () => reach(settings, strict));
      assert.deepEqual(tunnels, []);
      await withEnv({ https_proxy, no_proxy: undefined, NO_PROXY: undefined }, () => reach(settings, strict));
      assert.deepEqual(tunnels, [new URL(strict.url).host]);
    } finally {
      proxy.close();
    }
  });
});
