// Bundles editor.js, and collects the licence of every package that ends up in the bundle.
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const { metafile } = await build({
  entryPoints: ["editor.js"],
  outfile: "../editor.min.js",
  bundle: true,
  minify: true,
  format: "iife",
  metafile: true,
  banner: { js: "// Generated from editor/editor.js. Includes CodeMirror 6; see editor.LICENSES.txt." },
});

const folders = Object.keys(metafile.inputs).flatMap((file) => file.match(/^node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
const notices = [...new Set(folders)].sort().map((folder) => {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  return `${name} ${version}\n\n${readFileSync(`${folder}/LICENSE`, "utf8").trim()}\n`;
});
writeFileSync("../editor.LICENSES.txt", notices.join(`\n${"-".repeat(80)}\n\n`));
