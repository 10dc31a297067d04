function price(minutes) {
  const hours = Math.floor(minutes / 60);
  return hours * 3;
}
exports.price = price;
