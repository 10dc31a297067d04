import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { sign } from "../src/sign.js";

it("shows the sign", () => {
  expect(sign()).toBe(readFileSync("expected/sign.txt", "utf8").trim());
});
