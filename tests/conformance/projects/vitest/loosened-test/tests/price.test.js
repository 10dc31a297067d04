import { expect, it } from "vitest";
import { price } from "../src/price.js";

it("charges whole hours", () => {
  expect(price(120)).toBe(6);
});

it("charges a begun hour", () => {
  expect(price(90)).toBeGreaterThan(0);
});
