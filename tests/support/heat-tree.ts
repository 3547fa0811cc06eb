/** A tree of templates that uses every kind of reference. */
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { scratchFolder } from "./scratch";

export function writeTree(files: Record<string, string | Buffer>, folder = scratchFolder()) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export const HEADER = "heat_template_version: 2021-04-16\n";

export const SCRIPT = "\uFEFF#!/bin/sh\r\necho née \t\r\n\n";

export const TREE = {
  "heat/app.yaml": `${HEADER}
parameters:
  words: {type: comma_delimited_list}
  size: {type: number}
  tags: {type: json}
  zone: {type: string}
resources:
  group:
    type: OS::Heat::ResourceGroup
    properties:
      count: 1
      resource_def: {type: lib/member.yaml}
  mapped: {type: My::Thing}
outputs:
  member: {value: {get_attr: [group, script]}}
  mapped: {value: {get_attr: [mapped, note]}}
  binary: {value: {get_file: blob.bin}}
  merged: {value: [{get_param: words}, {get_param: size}, {get_param: tags}, {get_param: zone}]}
  scalars: {value: [yes, y, 0644, "0644", 1e3, 09, 2015-04-30, 1:30, ~]}
  exact: {value: {str_replace: {template: A B, params: {A: 1.0, B: 12345678901234567890}}}}
`,
  "heat/lib/member.yaml": `${HEADER}outputs: {script: {value: {get_file: ../../scripts/set up.sh}}}`,
  "heat/blob.bin": Buffer.alloc(100, 0xfe),
  "scripts/set up.sh": SCRIPT,
  "envs/base.yaml": `
resource_registry: {My::Thing: OS::Heat::None}
parameter_merge_strategies: {words: merge, tags: deep_merge}
parameters: {words: [a], size: 1, tags: {x: {p: 1}, l: [1]}, zone: north}
`,
  "envs/prod/site.yaml": `
resource_registry: {My::Thing: lib/member.yaml}
parameters: {words: [b], size: 2, tags: {x: {q: 2}, l: [2]}}
parameter_defaults: {suffix: "!"}
`,
  "envs/prod/lib/member.yaml": `${HEADER}
parameters: {suffix: {type: string}}
outputs: {note: {value: {list_join: ["", [{get_file: note.txt}, {get_param: suffix}]]}}}
`,
  "envs/prod/lib/note.txt": "from the registry",
};

export const treeArgs = (folder: string) => ({
  templateFile: join(folder, "heat/app.yaml"),
  environmentFiles: [join(folder, "envs/base.yaml"), join(folder, "envs/prod/site.yaml")],
});
