import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

const resources = ["glance", "heat", "zun", "nova", "libvirt"];
const shared = ["lifecycle", "http", "openstack", "images", "seed"];

function forbidImports(files, ...patterns) {
  return { files: [files], rules: { "@typescript-eslint/no-restricted-imports": ["error", { patterns }] } };
}

function providerFolder(folder) {
  const others = [...resources, ...(folder === "lifecycle" ? shared : [])].filter((f) => f !== folder);
  return forbidImports(
    `provider/${folder}/**`,
    {
      regex: `^(\\.\\./)+(${others.join("|")})(/|$)`,
      message: "Resources use the shared folders, never each other.",
    },
    {
      regex: "^(\\.\\./)+sdk(/|$)",
      allowTypeImports: true,
      message: "A provider takes only types from sdk/.",
    },
  );
}

export default defineConfig(
  { ignores: ["dist", "tests/fixtures"] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }],
    },
  },
  {
    files: ["{sdk,provider,cli,bench}/**/*.ts"],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }],
    },
  },
  {
    // Each class takes the types of its inputs, as outputs, from an interface of the same name.
    files: ["sdk/**/*.ts"],
    rules: {
      "@typescript-eslint/no-unsafe-declaration-merging": "off",
      "@typescript-eslint/no-empty-object-type": ["error", { allowInterfaces: "with-single-extends" }],
    },
  },
  [...resources, ...shared].map(providerFolder),
  forbidImports("provider/formats/**", {
    regex: "^\\.\\./(?!libraries$)",
    message: "formats/ also runs in the user's program, so it uses nothing else of the provider.",
  }),
  forbidImports("sdk/**", {
    regex: "^(\\.\\./)+provider(?!/formats/)(/|$)",
    allowTypeImports: true,
    message: "From provider/, the SDK takes only types and formats/.",
  }),
  forbidImports("sdk/core/{journal,preview}.ts", {
    regex: "^(\\.\\./)+provider(?!/lifecycle/(journal-files|paths)$)(/|$)",
    allowTypeImports: true,
    message: "Only these two files of the lifecycle are light enough for every program to load.",
  }),
  forbidImports("sdk/bootstrap/**", {
    regex: "^(\\.\\./)+provider(?!/(formats|seed|lifecycle/(problems|paths|errors))(/|$))",
    allowTypeImports: true,
    message:
      "Bootstrap has no provider, and shares only the pure code that checks and writes a minion's files.",
  }),
  forbidImports("sdk/heat/file-urls.ts", {
    regex: "^(\\.\\./)+provider(?!/(formats|http)(/|$))",
    message: "A template's files are fetched with provider/http, and no service is called.",
  }),
);
