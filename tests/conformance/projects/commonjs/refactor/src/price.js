function price(minutes) {
  const hours = Math.floor((minutes + 59) / 60);
  return hours * 3;
}
exports.price = price;
