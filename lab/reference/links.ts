/** Every link in the docs leads to a file, and to a heading in it if it names one. */
import { existsSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { CHECKOUT } from "./source";

function anchorsIn(page: string): string[] {
  return [...page.matchAll(/^#+ (.*)/gm)].map(([, heading = ""]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

export function linkErrors(path: string, page: string): string[] {
  return [...page.matchAll(/\]\((?!\w+:)(([^)#]*)(?:#([^)]*))?)\)/g)].flatMap(([, link, file, anchor]) => {
    const target = file ? join(dirname(path), file) : path;
    const leads = existsSync(target) && (!anchor || anchorsIn(readFileSync(target, "utf8")).includes(anchor));
    return leads ? [] : [`${relative(CHECKOUT, path)}: the link ${link} leads nowhere.`];
  });
}
