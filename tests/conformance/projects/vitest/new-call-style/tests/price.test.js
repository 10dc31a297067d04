import { expect, it } from "vitest";
import { price } from "../src/price.js";

it("charges whole hours", () => {
  expect(price({ minutes: 120 })).toBe(6);
});

it("charges a begun hour", () => {
  expect(price({ minutes: 90 })).toBe(6);
});
