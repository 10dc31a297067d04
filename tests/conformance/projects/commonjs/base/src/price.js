function price(minutes) {
  const hours = Math.ceil(minutes / 60);
  return hours * 3;
}
exports.price = price;
