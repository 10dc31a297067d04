import { expect, it } from "vitest";
import { price } from "../src/price.js";

it("charges whole hours", () => {
  expect(price(120)).toBe(6);
});

it("charges part of an hour", () => {
  expect(price(90)).toBe(6);
});
