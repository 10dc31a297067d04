const { readFileSync } = require("node:fs");
const assert = require("node:assert");
const { sign } = require("../src/sign.js");

it("shows the sign", () => {
  assert.strictEqual(sign(), readFileSync("expected/sign.txt", "utf8").trim());
});
