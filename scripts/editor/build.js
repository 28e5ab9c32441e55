// Bundles the YAML editor into the Python package, with the licences of all that goes into it.
// Run `npm install && node build.js` in this folder.
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const here = dirname(fileURLToPath(import.meta.url));
const target = join(here, "../../elroi/ui/builder/assets");
const read = (...path) => readFileSync(join(here, ...path), "utf8");

// A test computes the same digest, and so notices a bundle that is older than its source.
const sources = ["package.json", ...readdirSync(join(here, "src")).sort().map((name) => `src/${name}`)];
const digest = createHash("sha256").update(sources.map((name) => read(name)).join("").replaceAll("\r\n", "\n"));

mkdirSync(target, { recursive: true });
const { metafile } = await build({
  absWorkingDir: here,
  entryPoints: ["src/editor.js"],
  outfile: join(target, "editor.min.js"),
  banner: { js: `// Built by scripts/editor/build.js from ${digest.digest("hex")}. Licences: editor.LICENSE.txt` },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  legalComments: "none",
  metafile: true,
});

const packages = Object.keys(metafile.inputs).map((file) => file.match(/^node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1]);
const notices = [...new Set(packages.filter(Boolean))].sort().map((name) => {
  const { version } = JSON.parse(read("node_modules", name, "package.json"));
  return `${name} ${version}\n\n${read("node_modules", name, "LICENSE").trim()}\n`;
});
const heading = "editor.min.js holds the following packages.\n";
writeFileSync(join(target, "editor.LICENSE.txt"), [heading, ...notices].join(`\n${"-".repeat(72)}\n`));
