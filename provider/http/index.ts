/** The one HTTP client, for OpenStack calls, image downloads and Heat templates. */
export { isPem, type Tls } from "./agents";
export { ConnectionError, retryAfterMs } from "./errors";
export { readBody, request, type Response } from "./request";
