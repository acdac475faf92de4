// `stamp` records the sources that the committed bundles were built from; `check` compares.
// The bundles themselves cannot be compared: their bytes vary with the path of the checkout.

import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";

const STAMP = "bundle/sources.sha256";

const sources = ["scripts", "src", "style"]
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`))
  .filter((path) => statSync(path).isFile())
  .map((path) => path.replaceAll("\\", "/"))
  .concat("package.json", "package-lock.json", "tsconfig.json")
  .sort();

const hash = createHash("sha256");
for (const path of sources) {
  hash.update(`${path}\0${readFileSync(path, "utf8").replaceAll("\r\n", "\n")}\0`);
}
const digest = hash.digest("hex");

if (process.argv[2] === "stamp") {
  writeFileSync(STAMP, `${digest}\n`);
} else if (readFileSync(STAMP, "utf8").trim() !== digest) {
  console.error("The bundles are stale. Run `npm run build` in labextension/, and commit them.");
  process.exit(1);
}
