import { readFileSync } from "node:fs";
import assert from "node:assert";
import { it } from "node:test";
import { sign } from "../src/sign.js";

it("shows the sign", () => {
  assert.strictEqual(sign(), readFileSync("expected/sign.txt", "utf8").trim());
});
