import { readFileSync } from "node:fs";

export function sign() {
  return readFileSync("templates/sign.txt", "utf8").trim();
}
