import { isRecord } from "../lifecycle/paths";

/** Glance, Zun and Barbican have `next`; Nova, Neutron and Cinder `KEY_links`, at times singular; Heat `links`. */
function nextLink(page: Record<string, unknown>, key: string): unknown {
  const links = page[`${key}_links`] ?? page[`${key.replace(/s$/, "")}_links`] ?? page.links;
  if (!Array.isArray(links)) return page.next ?? (isRecord(links) ? links.next : undefined);
  return (links as unknown[]).filter(isRecord).find(({ rel }) => rel === "next")?.href;
}

/**
 * The next page's URL. Only the position is taken from the link: behind a proxy it often names an inner
 * host, which must not get the token, and some services leave the filters out of it.
 */
export function nextPage(current: URL, page: Record<string, unknown>, key: string): URL | undefined {
  const link = nextLink(page, key);
  if (typeof link !== "string" || link === "") return undefined;
  const next = new URL(current);
  for (const [name, value] of new URL(link, current).searchParams) {
    if (["marker", "offset", "limit", "page"].includes(name)) next.searchParams.set(name, value);
  }
  return next;
}
