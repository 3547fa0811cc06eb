/** The parts of a URL's query that grant access to a file, as opposed to those that say which file it is. */

/** Names such as `se` or `Expires` could mean anything, so they count only beside their scheme's signature. */
const SCHEMES: { signature: RegExp; parameters: RegExp }[] = [
  // S3 and its like, and Google Cloud Storage.
  { signature: /^x-(amz|goog|oss)-signature$/i, parameters: /^(x-(amz|goog|oss)-.*|x-id|response-.*)$/i },
  // Their older signatures, CloudFront and Cloud CDN.
  {
    signature: /^signature$/i,
    parameters:
      /^(expires|policy|key-pair-id|keyname|urlprefix|(aws|oss)?accesskeyid|googleaccessid|(x-amz-)?security-token|response-.*)$/i,
  },
  // Swift.
  { signature: /^temp_url_sig$/, parameters: /^(temp_url_.*|filename|inline)$/ },
  // Azure.
  {
    signature: /^sig$/,
    parameters: /^(s[eiprstv]|sip|spr|srt|sdd|ses|scid|s[au]u?oid|sk[estv]|sk[ot]id|rsc[cdelt])$/,
  },
];

const CREDENTIAL = /^((access|auth|private|job)[_-]?token|api[_-]?key|password|__token__|hdnts)$/i;
/** In `/download?token=…` the token may be all that names the file. */
const NAMES_A_FILE = /(\.(qcow2?|img|raw|iso|vmdk|vhdx?|vdi|xz|gz|bz2|zst|sha\d+|md5)|sums?)$/i;

export function withoutSignature(url: URL): URL {
  const names = [...url.searchParams.keys()];
  const schemes = SCHEMES.filter(({ signature }) => names.some((name) => signature.test(name)));
  const grantsAccess = (name: string) =>
    CREDENTIAL.test(name) ||
    (/^token$/i.test(name) && NAMES_A_FILE.test(url.pathname)) ||
    schemes.some(({ signature, parameters }) => signature.test(name) || parameters.test(name));
  const unsigned = new URL(url);
  // Decoding the values would make one of all the escapes that are not UTF-8.
  const pairs = url.search.slice(1).split("&").filter(Boolean);
  unsigned.search = pairs.filter((_, index) => !grantsAccess(names[index] ?? "")).join("&");
  return unsigned;
}
