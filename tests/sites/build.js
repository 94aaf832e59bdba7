// Builds each site into a folder of its own under dist/.
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, relative } from "node:path";
import { build } from "esbuild";

const PRODUCTION = {
  bundle: true,
  minify: true,
  jsx: "automatic",
  define: {
    "process.env.NODE_ENV": '"production"',
    __VUE_OPTIONS_API__: "true",
    __VUE_PROD_DEVTOOLS__: "false",
    __VUE_PROD_HYDRATION_MISMATCH_DETAILS__: "false",
  },
};

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

// Bundles a site's scripts under hashed names, and returns its index.html with the tags that load them.
async function bundle(site, entry, options = {}) {
  const { metafile } = await build({
    ...PRODUCTION,
    ...options,
    entryPoints: [`${site}/${entry}`],
    outdir: `dist/${site}/assets`,
    publicPath: "/assets",
    entryNames: "[name]-[hash]",
    format: "esm",
    splitting: true,
    loader: { ".svg": "file", ".woff": "file", ".woff2": "file" },
    metafile: true,
  });
  const [script, { cssBundle }] = Object.entries(metafile.outputs).find(
    ([, output]) => output.entryPoint === `${site}/${entry}`,
  );
  const url = (path) => `/${relative(`dist/${site}`, path)}`;
  let tags = `<script type="module" crossorigin src="${url(script)}"></script>`;
  if (cssBundle) tags += `<link rel="stylesheet" crossorigin href="${url(cssBundle)}">`;
  return readFileSync(`${site}/index.html`, "utf8").replace("<!--assets-->", tags);
}

rmSync("dist", { recursive: true, force: true });

write("dist/react/index.html", await bundle("react", "main.jsx"));

// This build of Vue compiles templates in the browser, so that no plug-in is needed for .vue files.
write("dist/vue/index.html", await bundle("vue", "main.js", { alias: { vue: "vue/dist/vue.esm-bundler.js" } }));
cpSync("vue/birds.json", "dist/vue/birds.json");

cpSync("docsify", "dist/docsify", { recursive: true });
for (const file of ["docsify.min.js", "themes/core.min.css"]) {
  cpSync(`node_modules/docsify/dist/${file}`, `dist/cdn/assets/${file}`);
}

const template = await bundle("hydrated", "client.jsx");
await build({ ...PRODUCTION, entryPoints: ["hydrated/server.jsx"], outfile: "dist/server.cjs", platform: "node" });
const { pages, render } = createRequire(import.meta.url)("./dist/server.cjs");
for (const page of pages) write(`dist/hydrated${page.path}index.html`, render(template, page));
write("dist/hydrated.json", JSON.stringify(pages));
